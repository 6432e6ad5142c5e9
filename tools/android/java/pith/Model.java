package pith;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** A mapped .pith file. Threads may share it, and it stays mapped until its sessions close too. */
public final class Model implements AutoCloseable {
  /** An input or an output. */
  public static final class Port {
    public final String name;
    /** The element type, numbered as {@link Tensor#type} is. */
    public final int type;
    public final boolean isState;
    /** This is null unless the ONNX model has strings or maps here. */
    public final Labels labels;
    private final long[] shape;

    private Port(String name, long[] facts, long labels) {
      this.name = name;
      this.labels = labels != 0 ? new Labels(labels) : null;
      type = (int) facts[0];
      isState = facts[1] != 0;
      shape = facts[2] < 0 ? null : Arrays.copyOfRange(facts, 3, facts.length);
    }

    /** Returns the sizes, with -1 for an open one, or null if even the rank is open. */
    public long[] shape() {
      return shape == null ? null : shape.clone();
    }

    @Override
    public String toString() {
      return name;
    }
  }

  public final List<Port> inputs;
  public final List<Port> outputs;
  private final long handle;
  private boolean isClosed;

  private Model(long handle) {
    this.handle = handle;
    inputs = ports(true);
    outputs = ports(false);
  }

  public static Model load(String path) {
    long[] model = new long[1];
    Native.check(Native.load(Native.bytes(path), model));
    return new Model(model[0]);
  }

  /** Maps part of an open file, as an AssetFileDescriptor gives it. That may then be closed. */
  public static Model load(int descriptor, long offset, long length) {
    long[] model = new long[1];
    Native.check(Native.loadDescriptor(descriptor, offset, length, model));
    return new Model(model[0]);
  }

  /** Maps an uncompressed entry of an APK or another ZIP file, such as "assets/model.pith". */
  public static Model loadFromArchive(String archive, String entry) {
    long[] place = Archive.locate(archive, entry);
    int descriptor = Native.open(Native.bytes(archive));
    try {
      return load(descriptor, place[0], place[1]);
    } finally {
      Native.close(descriptor);
    }
  }

  /** Returns the ONNX model's metadata, or null for a key that it lacks. */
  public synchronized String metadata(String key) {
    return Native.text(Native.metadata(handle(), Native.bytes(key)));
  }

  @Override
  public synchronized void close() {
    if (isClosed) return;
    isClosed = true;
    Native.freeModel(handle);
  }

  synchronized long openSession(int threads, long memoryCap) {
    long[] session = new long[1];
    Native.check(Native.createSession(handle(), threads, memoryCap, session));
    return session[0];
  }

  private long handle() {
    if (isClosed) throw new IllegalStateException("the model is closed");
    return handle;
  }

  private List<Port> ports(boolean isInput) {
    List<Port> ports = new ArrayList<>();
    for (byte[] name; (name = Native.portName(handle, isInput, ports.size())) != null; ) {
      long[] facts = Native.portFacts(handle, isInput, ports.size());
      ports.add(new Port(Native.text(name), facts, Native.portLabels(handle, isInput, ports.size())));
    }
    return Collections.unmodifiableList(ports);
  }
}
