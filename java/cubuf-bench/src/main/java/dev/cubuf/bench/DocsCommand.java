package dev.cubuf.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Puts measured results into the manual. */
@Command(
    name = "docs",
    description =
        "Rewrites a page's main rows, and the chart and full tables beside it, from runs' JSON.",
    mixinStandardHelpOptions = true)
final class DocsCommand implements Callable<Integer> {
  static final String START = "<!-- results: written by ./dev bench docs -->";
  static final String END = "<!-- end of results -->";
  private static final String CHART = "performance.svg";
  private static final String TABLES = "results.md";

  @Option(names = "--page", paramLabel = "FILE", description = "default: ${DEFAULT-VALUE}")
  Path page = Path.of("docs", "performance.md");

  @Parameters(
      arity = "1..*",
      paramLabel = "JSON",
      description = "one run for each Java version; the last gives the main rows")
  List<Path> runs = new ArrayList<>();

  @Override
  public Integer call() throws IOException {
    String old = Files.readString(page);
    int start = old.indexOf(START);
    int end = old.indexOf(END);
    if (start < 0 || end < start) {
      throw new IllegalArgumentException(page + " needs the lines " + START + " and " + END);
    }
    List<Report> reports = new ArrayList<>();
    StringBuilder tables =
        new StringBuilder(
            "# Benchmark results\n\n"
                + "`./dev bench docs` writes this page. [The benchmark](benchmark.md) has the"
                + " method, and\n"
                + "[Performance]("
                + page.getFileName()
                + ") the causes of what is missed.\n");
    for (Path run : runs) {
      Report report = Report.read(run);
      if (!report.fullSize()) {
        throw new IllegalArgumentException(run + " is a smoke test, not a measurement");
      }
      reports.add(report);
      tables.append("\n## Java " + report.java() + "\n\n" + Markdown.of(report));
    }
    String main =
        "\n\n"
            + Markdown.mainRows(reports.get(reports.size() - 1))
            + "\n![Rates of cubuf, JCuda and the limit]("
            + CHART
            + ")\n\n";
    Files.writeString(page.resolveSibling(CHART), Chart.of(reports));
    Files.writeString(page.resolveSibling(TABLES), tables);
    Files.writeString(page, old.substring(0, start) + START + main + old.substring(end));
    return 0;
  }
}
