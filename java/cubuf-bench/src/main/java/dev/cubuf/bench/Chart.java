package dev.cubuf.bench;

import java.util.List;
import java.util.Locale;
import java.util.Set;

/** The main rates as an SVG bar chart, with a panel for each report. */
final class Chart {
  private static final Set<String> SHOWN =
      Set.of(
          "pinned.1g.up",
          "array.1g.up",
          "array.1g.down",
          "array.16m.up",
          "rows.up",
          "pitched.100",
          "scatter.4k.10k.up",
          "convert.f16.up",
          "list.up",
          "pipeline",
          "file");
  private static final List<Role> ROLES = List.of(Role.CUBUF, Role.PEER, Role.TUNED, Role.LIMIT);
  private static final List<String> COLOURS = List.of("#0072b2", "#e69f00", "#a04000", "#b0b0b0");
  private static final int MARGIN = 16;
  private static final int PANEL_WIDTH = 420;
  private static final int LONGEST_BAR = 340;
  private static final int LEGEND_STEP = 100;
  private static final int TOP = 72;
  private static final int BAR_STEP = 13;
  private static final int GROUP_HEIGHT = 79;

  private final StringBuilder svg = new StringBuilder();
  private final double fastest;

  private Chart(List<Report> reports) {
    fastest =
        reports.stream()
            .flatMap(report -> shown(report).stream())
            .flatMap(result -> result.figures().values().stream())
            .mapToDouble(Figure::median)
            .max()
            .orElse(1);
  }

  static String of(List<Report> reports) {
    int groups = reports.stream().mapToInt(report -> shown(report).size()).max().orElse(0);
    int width = MARGIN + reports.size() * PANEL_WIDTH;
    int height = TOP + groups * GROUP_HEIGHT;
    Chart chart = new Chart(reports);
    chart.add(
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %1$d %2$d'"
            + " font-family='sans-serif' font-size='12' fill='#222'>",
        width, height);
    chart.add("<title>Median rates in GB/s; longer is better</title>");
    chart.add("<rect width='100%%' height='100%%' fill='#fff'/>");
    for (int i = 0; i < reports.size(); i++) {
      chart.panel(reports.get(i), MARGIN + i * PANEL_WIDTH);
    }
    chart.add("</svg>");
    return chart.svg.toString();
  }

  private static List<Result> shown(Report report) {
    return report.results().stream().filter(result -> SHOWN.contains(result.id())).toList();
  }

  private void panel(Report report, int left) {
    add(
        "<text x='%d' y='24' font-size='15' font-weight='bold'>Java %d, GB/s%s</text>",
        left, report.java(), report.fullSize() ? "" : " (smoke test)");
    for (int role = 0; role < ROLES.size(); role++) {
      bar(left + role * LEGEND_STEP, 36, BAR_STEP, role, ROLES.get(role).label);
    }
    int top = TOP;
    for (Result result : shown(report)) {
      add("<text x='%d' y='%d'>%s</text>", left, top, escape(result.title().replace("`", "")));
      int y = top + 5;
      for (int role = 0; role < ROLES.size(); role++) {
        Figure figure = result.figures().get(ROLES.get(role));
        if (figure != null) {
          bar(left, y, LONGEST_BAR * figure.median() / fastest, role, Unit.digits(figure.median()));
          y += BAR_STEP;
        }
      }
      top += GROUP_HEIGHT;
    }
  }

  private void bar(int x, int y, double length, int role, String label) {
    add(
        "<rect x='%d' y='%d' width='%.1f' height='%d' fill='%s'/>",
        x, y, length, BAR_STEP - 2, COLOURS.get(role));
    add("<text x='%.1f' y='%d' font-size='11'>%s</text>", x + length + 4, y + BAR_STEP - 3, label);
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
  private void add(String format, Object... values) {
    svg.append(String.format(Locale.ROOT, format, values)).append('\n');
  }

  private static String escape(String text) {
    return text.replace("&", "&amp;").replace("<", "&lt;");
  }
}
