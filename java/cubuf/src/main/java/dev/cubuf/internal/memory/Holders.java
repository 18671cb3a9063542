package dev.cubuf.internal.memory;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.summingLong;

import dev.cubuf.CudaOutOfMemoryException;
import dev.cubuf.MemoryKind;
import dev.cubuf.internal.jni.Kinds;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Names, in an out-of-memory error, who has the memory. */
final class Holders {
  private static final int MOST_NAMED = 3;
  private static final String API = MemoryKind.class.getPackageName();

  private Holders() {}

  static CudaOutOfMemoryException addTo(
      CudaOutOfMemoryException refusal, Heap heap, @Nullable Allotment asker) {
    Allotment full = refusal.budget().isPresent() ? asker : null;
    String note = "";
    if (full == null && refusal.kind() == MemoryKind.DEVICE) {
      note += largest("budgets", byBudget(heap));
    }
    if (heap.ledger.tracksSites) {
      note += largest("allocation sites", bySite(heap.ledger.openBuffers(full), refusal.kind()));
    }
    if (note.isEmpty()) {
      return refusal;
    }
    CudaOutOfMemoryException named =
        new CudaOutOfMemoryException(
            refusal.getMessage() + note,
            refusal.name(),
            refusal.operation(),
            refusal.kind(),
            refusal.requestedBytes(),
            refusal.usedBytes(),
            refusal.allowedBytes(),
            refusal.budget().orElse(null));
    Arrays.stream(refusal.getSuppressed()).forEach(named::addSuppressed);
    return named;
  }

  /** Budgets of one name count together, and spillable buffers wherever their bytes are. */
  private static Map<String, Long> byBudget(Heap heap) {
    Map<String, Long> bytes =
        heap.ledger.budgets().stream()
            .collect(groupingBy(it -> '"' + it.name + '"', summingLong(Allotment::inUse)));
    long inBudgets = bytes.values().stream().mapToLong(Long::longValue).sum();
    if (inBudgets > 0) {
      Usage usage = heap.usage();
      bytes.put("no budget", usage.inUse(MemoryKind.DEVICE) + usage.bytesAway - inBudgets);
    }
    return bytes;
  }

  private static Map<String, Long> bySite(List<Lifetime> open, MemoryKind kind) {
    List<MemoryKind> kinds = Kinds.sharingLimitWith(kind);
    return open.stream()
        .filter(it -> kinds.contains(it.kind) && it.isCounted())
        .collect(groupingBy(it -> caller(it.site), summingLong(Lifetime::size)));
  }

  /** The first frame that is neither cubuf's nor the JDK's. */
  private static String caller(@Nullable Throwable site) {
    return Arrays.stream(site == null ? new StackTraceElement[0] : site.getStackTrace())
        .filter(frame -> !isOwn(frame.getClassName()) && !"java.base".equals(frame.getModuleName()))
        .map(StackTraceElement::toString)
        .findFirst()
        .orElse("cubuf itself");
  }

  private static boolean isOwn(String type) {
    return type.startsWith(API + ".internal.")
        || (type.startsWith(API) && type.lastIndexOf('.') == API.length());
  }

  private static String largest(String what, Map<String, Long> bytes) {
    String list =
        bytes.entrySet().stream()
            .filter(each -> each.getValue() > 0)
            .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
            .limit(MOST_NAMED)
            .map(each -> each.getValue() + " bytes in " + each.getKey())
            .collect(joining(", "));
    return list.isEmpty() ? "" : ". Largest " + what + ": " + list;
  }
}
