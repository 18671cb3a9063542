package dev.cubuf.bench;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Conditions that need a JVM of their own. It gets this one's class path, settings and environment.
 */
enum ChildJvm {
  TWO_CORES,
  FOUR_CORES,
  /** One that has made no large copy, and so has little staging memory. */
  FRESH,
  /**
   * Java 17's G1 never moves a large array, so other objects can leave it no room for two of 4 GiB.
   * A heap that starts small keeps those at one end.
   */
  EMPTY_HEAP,
  /** With the default young generation, a sample might see no collection at all. */
  FREQUENT_COLLECTIONS,
  /** These three have a collector under which arrays can be registered. */
  PINNING,
  PINNING_ON_TWO_CORES,
  PINNING_WITH_FREQUENT_COLLECTIONS;

  private static final String FIGURES = "figures: ";
  private static final Pattern SETTING =
      Pattern.compile("-Dcubuf\\.(?!test\\.).*|-Xmx.*|-XX:[+-]Use.*");
  private static final Pattern COLLECTOR = Pattern.compile("-XX:[+-]Use\\w+GC");

  /** The options of this JVM that bear on the figures. */
  static List<String> settings() {
    return ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(SETTING.asMatchPredicate())
        .toList();
  }

  /** Runs a class in a new JVM, and returns what it passes to {@link #printFigures}. */
  static double[] figuresOf(Class<?> main, String... arguments)
      throws IOException, InterruptedException {
    List<String> command = java(main);
    command.addAll(List.of(arguments));
    String output = execute(command);
    String line =
        output
            .lines()
            .filter(printed -> printed.startsWith(FIGURES))
            .findFirst()
            .orElseThrow(() -> new IOException("A child JVM printed no figures: " + output));
    return Stream.of(line.substring(FIGURES.length()).split(" "))
        .mapToDouble(Double::parseDouble)
        .toArray();
  }

  /** The line is marked, because a log may come before and after it. */
  static void printFigures(double... figures) {
    System.out.println(
        DoubleStream.of(figures)
            .mapToObj(Double::toString)
            .collect(Collectors.joining(" ", "\n" + FIGURES, "")));
  }

  List<Result> run(List<Row> rows, Options options) throws IOException, InterruptedException {
    Path json = Files.createTempFile("cubuf-bench", ".json");
    try {
      List<String> command = java(Bench.class);
      if (name().startsWith(PINNING.name())) {
        command.removeIf(COLLECTOR.asMatchPredicate());
        command.add(1, pinningCollector());
      }
      switch (this) {
        case TWO_CORES, PINNING_ON_TWO_CORES -> command.addAll(0, taskset(2, options));
        case FOUR_CORES -> command.addAll(0, taskset(4, options));
        case FREQUENT_COLLECTIONS, PINNING_WITH_FREQUENT_COLLECTIONS -> command.add(1, "-Xmn64m");
        case EMPTY_HEAP -> command.add(1, "-Xms64m");
        case FRESH, PINNING -> {}
      }
      String ids =
          rows.stream().map(row -> Pattern.quote(row.id())).collect(Collectors.joining("|"));
      command.addAll(List.of("--child", "--only", "^(" + ids + ")$", "--json", json.toString()));
      command.addAll(
          options.forChild(
              rows.stream()
                  .flatMap(row -> row.targets().stream())
                  .anyMatch(target -> target.against() == Role.LIMIT)));
      execute(command);
      return Report.read(json).results();
    } finally {
      Files.delete(json);
    }
  }

  private static String pinningCollector() {
    Runtime.Version java = Runtime.version();
    boolean g1Pins = java.feature() >= 22 && (java.feature() != 25 || java.update() >= 3);
    return g1Pins ? "-XX:+UseG1GC" : "-XX:+UseShenandoahGC";
  }

  private static List<String> java(Class<?> main) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.add("--enable-native-access=ALL-UNNAMED");
    command.add("-Djava.io.tmpdir=" + System.getProperty("java.io.tmpdir"));
    command.addAll(settings());
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    return command;
  }

  private static String execute(List<String> command) throws IOException, InterruptedException {
    Process child = new ProcessBuilder(command).redirectErrorStream(true).start();
    String output = new String(child.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    if (child.waitFor() != 0) {
      throw new IOException("A child JVM ended with status " + child.exitValue() + ": " + output);
    }
    return output;
  }

  private static List<String> taskset(int count, Options options) throws IOException {
    List<String> cores = allowedCores().stream().limit(count).toList();
    if (cores.size() < count && !options.isSmall()) {
      throw new IOException("The row needs " + count + " cores, and there are " + cores.size());
    }
    return List.of("taskset", "--cpu-list", String.join(",", cores));
  }

  private static List<String> allowedCores() throws IOException {
    String key = "Cpus_allowed_list:";
    try (Stream<String> status = Files.lines(Path.of("/proc/self/status"))) {
      return status
          .filter(line -> line.startsWith(key))
          .flatMap(line -> Pattern.compile(",").splitAsStream(line.substring(key.length()).strip()))
          .flatMap(ChildJvm::coresIn)
          .toList();
    }
  }

  private static Stream<String> coresIn(String range) {
    String[] ends = range.split("-", 2);
    return IntStream.rangeClosed(Integer.parseInt(ends[0]), Integer.parseInt(ends[ends.length - 1]))
        .mapToObj(Integer::toString);
  }
}
