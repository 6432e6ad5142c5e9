package pith;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What a port's numbers stand for, where the ONNX model has strings or maps. */
public final class Labels {
  /** These are in the order of pith_label_kind. */
  public enum Kind {
    /** Each element is a long: the index of its string. */
    STRINGS,
    /** Each row of the matrix is a map, and the labels are the keys of its columns. */
    STRING_KEYS,
    INTEGER_KEYS
  }

  public final Kind kind;
  /** Integers are written in decimal. */
  public final List<String> texts;
  private final Map<String, Integer> indices = new HashMap<>();

  Labels(long handle) {
    kind = Kind.values()[Native.labelsKind(handle)];
    List<String> all = new ArrayList<>();
    for (byte[] bytes; (bytes = Native.labelsText(handle, all.size())) != null; ) {
      String text = Native.text(bytes);
      if (!indices.containsKey(text)) indices.put(text, all.size());
      all.add(text);
    }
    texts = Collections.unmodifiableList(all);
  }

  /** The label for an element of an output, or for a column. */
  public String text(long index) {
    return texts.get(Math.toIntExact(index));
  }

  /** Returns the label as a number. The kind must be INTEGER_KEYS. */
  public long integer(long index) {
    return Long.parseLong(text(index));
  }

  /** Returns each string's index, or -1, which an input takes for a string that is no label. */
  public long[] indicesOf(String... strings) {
    long[] found = new long[strings.length];
    for (int i = 0; i < strings.length; ++i) {
      Integer index = indices.get(strings[i]);
      found[i] = index != null ? index : -1;
    }
    return found;
  }
}
