package pith;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;

/** Finds where an entry's bytes lie in a ZIP file, which java.util.zip does not tell. */
final class Archive {
  private static final int END_MARK = 0x06054b50;
  private static final int END_BYTES = 22;
  private static final int LONGEST_COMMENT = 0xffff;

  private Archive() {}

  /** Returns the offset and the length. */
  static long[] locate(String path, String entry) {
    try (RandomAccessFile file = new RandomAccessFile(path, "r")) {
      FileChannel channel = file.getChannel();
      ByteBuffer directory = directory(channel);
      while (directory.hasRemaining()) {
        int at = directory.position();
        byte[] name = new byte[unsigned(directory, at + 28)];
        directory.position(at + 46);
        directory.get(name);
        if (entry.equals(new String(name, StandardCharsets.UTF_8))) return place(channel, directory, at, entry);
        directory.position(directory.position() + unsigned(directory, at + 30) + unsigned(directory, at + 32));
      }
    } catch (IOException error) {
      throw new PithException(PithException.Status.SYSTEM_ERROR, "cannot read " + path + ": " + error.getMessage());
    } catch (IndexOutOfBoundsException | IllegalArgumentException | java.nio.BufferUnderflowException error) {
      throw invalid(path + " is no ZIP archive, or is larger than 4 GiB");
    }
    throw invalid(path + " has no entry " + entry);
  }

  private static ByteBuffer directory(FileChannel file) throws IOException {
    long length = Math.min(file.size(), END_BYTES + LONGEST_COMMENT);
    ByteBuffer tail = map(file, file.size() - length, length);
    int end = tail.limit() - END_BYTES;
    while (tail.getInt(end) != END_MARK) --end;
    return map(file, tail.getInt(end + 16) & 0xffffffffL, tail.getInt(end + 12) & 0xffffffffL);
  }

  private static long[] place(FileChannel file, ByteBuffer directory, int at, String entry) throws IOException {
    if (unsigned(directory, at + 10) != 0) {
      throw invalid(entry + " is compressed, so it cannot be mapped. Store it as it is: in Gradle, "
          + "android { androidResources { noCompress += \"pith\" } }; or with zip -0");
    }
    long header = directory.getInt(at + 42) & 0xffffffffL;
    ByteBuffer local = map(file, header, 30);
    long offset = header + 30 + unsigned(local, 26) + unsigned(local, 28);
    if (offset % 4 != 0) throw invalid(entry + " is not aligned. Run zipalign 4 on the archive");
    return new long[] {offset, directory.getInt(at + 24) & 0xffffffffL};
  }

  private static ByteBuffer map(FileChannel file, long offset, long length) throws IOException {
    return file.map(FileChannel.MapMode.READ_ONLY, offset, length).order(ByteOrder.LITTLE_ENDIAN);
  }

  private static int unsigned(ByteBuffer bytes, int at) {
    return bytes.getShort(at) & 0xffff;
  }

  private static PithException invalid(String message) {
    return new PithException(PithException.Status.INVALID_INPUT, message);
  }
}
