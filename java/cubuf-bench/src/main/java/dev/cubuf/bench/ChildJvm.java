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
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Conditions that need a JVM of their own. It gets this one's class path and settings. */
enum ChildJvm {
  TWO_CORES,
  /** One that has made no large copy, and so has little staging memory. */
  FRESH,
  /** With the default young generation, a sample might see no collection at all. */
  FREQUENT_COLLECTIONS;

  private static final Pattern SETTING =
      Pattern.compile("-Dcubuf\\.(?!test\\.).*|-Xmx.*|-XX:[+-]Use.*");

  /** The options of this JVM that bear on the figures. */
  static List<String> settings() {
    return ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(SETTING.asMatchPredicate())
        .toList();
  }

  static String lastLineOf(Class<?> main) throws IOException, InterruptedException {
    String output = execute(java(main)).strip();
    return output.substring(output.lastIndexOf('\n') + 1);
  }

  List<Result> run(List<Row> rows, Options options) throws IOException, InterruptedException {
    Path json = Files.createTempFile("cubuf-bench", ".json");
    try {
      List<String> command = java(Bench.class);
      if (this == TWO_CORES) {
        command.addAll(0, List.of("taskset", "--cpu-list", twoAllowedCores()));
      } else if (this == FREQUENT_COLLECTIONS) {
        command.add(1, "-Xmn64m");
      }
      String ids =
          rows.stream().map(row -> Pattern.quote(row.id())).collect(Collectors.joining("|"));
      command.addAll(List.of("--child", "--only", "^(" + ids + ")$", "--json", json.toString()));
      command.addAll(options.forChild());
      execute(command);
      return Report.read(json).results();
    } finally {
      Files.delete(json);
    }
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

  private static String twoAllowedCores() throws IOException {
    String key = "Cpus_allowed_list:";
    try (Stream<String> status = Files.lines(Path.of("/proc/self/status"))) {
      return status
          .filter(line -> line.startsWith(key))
          .flatMap(line -> Pattern.compile(",").splitAsStream(line.substring(key.length()).strip()))
          .flatMap(ChildJvm::coresIn)
          .limit(2)
          .collect(Collectors.joining(","));
    }
  }

  private static Stream<String> coresIn(String range) {
    String[] ends = range.split("-", 2);
    return IntStream.rangeClosed(Integer.parseInt(ends[0]), Integer.parseInt(ends[ends.length - 1]))
        .mapToObj(Integer::toString);
  }
}
