package dev.cubuf.bench;

import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A report as a Markdown table. */
final class Markdown {
  private static final Set<String> MAIN_ROWS =
      Set.of(
          "array.1g.up",
          "array.1g.down",
          "inplace.1g.up",
          "array.1m.up",
          "array.4k.up",
          "fourcores.256m.up",
          "rows.up",
          "convert.f16.up",
          "list.up",
          "scatter.4k.10k.up",
          "run.1m",
          "replay.request",
          "pipeline",
          "file");

  private Markdown() {}

  /** The rows that most users care about, without their targets. */
  static String mainRows(Report report) {
    return report.results().stream()
        .filter(result -> MAIN_ROWS.contains(result.id()))
        .map(Markdown::mainLine)
        .collect(
            Collectors.joining(
                "",
                text(report.description())
                    + "\n\n"
                    + "| Work | cubuf | JCuda | JCuda, tuned | Bare driver | CPU s/GB: cubuf,"
                    + " JCuda, tuned |\n"
                    + "|---|--:|--:|--:|--:|--:|\n",
                ""));
  }

  private static String mainLine(Result result) {
    List<Role> roles = List.of(Role.CUBUF, Role.PEER, Role.TUNED, Role.LIMIT);
    String figures =
        roles.stream()
            .map(role -> figure(result.figures().get(role), result.unit()))
            .collect(Collectors.joining(" | "));
    String cpu = join(", ", roles.stream().limit(3).map(role -> cpu(result.figures().get(role))));
    return "| " + result.title() + " | " + figures + " | " + cpu + " |\n";
  }

  static String of(Report report) {
    String lines =
        report.results().stream()
            .map(result -> line(report, result) + "\n")
            .collect(Collectors.joining());
    return heading(report) + "\n" + lines + "\n" + report.summary() + "\n";
  }

  private static String heading(Report report) {
    return text(report.description())
        + "\n\n"
        + "| Work | cubuf | JCuda | JCuda, tuned | Others | Limit or baseline"
        + " | CPU s/GB: cubuf, JCuda, tuned | Target | Result |\n"
        + "|---|--:|--:|--:|---|--:|--:|---|---|";
  }

  private static String line(Report report, Result result) {
    Figure cubuf = result.figures().get(Role.CUBUF);
    Figure peer = result.figures().get(Role.PEER);
    Figure tuned = result.figures().get(Role.TUNED);
    Stream<String> verdicts =
        result.verdicts().stream().filter(verdict -> report.fullSize()).map(Markdown::verdict);
    Stream<String> errors = result.errors().stream().map(error -> "**failed**: " + text(error));
    List<String> cells =
        List.of(
            result.title(),
            figure(cubuf, result.unit()),
            figure(peer, result.unit()),
            figure(tuned, result.unit()),
            text(result.others(other -> figure(other, result.unit()))),
            figure(result.reference(), result.unit()),
            join(", ", Stream.of(cpu(cubuf), cpu(peer), cpu(tuned))),
            join("; ", result.verdicts().stream().map(Target.Verdict::target)),
            join("; ", Stream.concat(verdicts, errors)));
    return "| " + String.join(" | ", cells) + " |";
  }

  private static String figure(@Nullable Figure figure, Unit unit) {
    return figure == null
        ? ""
        : String.format(
            Locale.ROOT,
            "%s%s ±%.0f%%",
            Unit.digits(figure.median()),
            unit.suffix,
            figure.spreadPercent());
  }

  private static String cpu(@Nullable Figure figure) {
    Double seconds = figure == null ? null : figure.cpuSecondsPerGb();
    return seconds == null ? "" : Unit.digits(seconds);
  }

  private static String verdict(Target.Verdict verdict) {
    return switch (verdict.outcome()) {
      case MET -> verdict.achieved() + ", met";
      case WITHIN_NOISE -> verdict.achieved() + ", within the noise";
      case MISSED -> verdict.achieved() + ", **missed**";
      case NOT_JUDGED -> "not judged";
    };
  }

  private static String join(String separator, Stream<String> parts) {
    return parts.filter(part -> !part.isEmpty()).collect(Collectors.joining(separator));
  }

  /** Keeps a driver's or an exception's words from being read as markup. */
  private static String text(String words) {
    return words.replaceAll("\\s+", " ").replaceAll("[\\\\`*_\\[\\]<>|&]", "\\\\$0");
  }
}
