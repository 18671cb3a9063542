# shellcheck shell=bash
# ./dev test: runs every step, even after a failure, and then counts the tests.

all=false
require_gpu=false
for option in "$@"; do
  case $option in
    --all) all=true ;;
    --require-gpu) require_gpu=true ;;
    *) fail "test takes only --all and --require-gpu, not: $option" ;;
  esac
done

find_tools
cd "$root" || exit
failed_steps=()

step() {
  printf '\n== %s (at %d s)\n' "$1" "$SECONDS"
  "${@:2}" </dev/null || failed_steps+=("$1")
}

rust_checks() {
  local status=0
  cargo clippy --workspace --all-targets --locked --quiet -- -D warnings || status=1
  cargo test --workspace --locked --no-fail-fast || status=1
  return "$status"
}

await_rust_checks() {
  local status=0
  wait "$rust_job" || status=1
  cat build/cargo-test.log
  return "$status"
}

demo_on_odd_files() {
  local file output stage=examples/quickstart/build/stage
  : >build/empty-file
  ./dev demo build/empty-file | grep ': 0 bytes' || return
  for file in build/missing-file build; do
    output=$(run_java -cp "$stage/*" "@$stage/main.args" "$file" 2>&1) && return 1
    echo "$output"
    [[ $output == *"cannot read $file"* && $output != *$'\n'* ]] || return
  done
}

java_results() { find java checks examples -path '*/build/test-results/*' -name 'TEST-*.xml' -exec cat {} +; }

# A log may be cut to its end, far below the failures themselves.
name_failed_tests() {
  sed -n 's/^test \(.*\) \.\.\. FAILED$/  \1/p' build/cargo-test.log
  java_results | awk -F'"' '$1 ~ /^ *<testcase name=$/ { test = $4 ": " $2 }
    $1 ~ /^ *<(failure|error) message=$/ { print "  " test ": " $2 }'
}

# Prints the tests passed, failed and skipped.
count_tests() {
  {
    sed -n 's/^test result: .* \([0-9]*\) passed; \([0-9]*\) failed; \([0-9]*\) ignored.*/\1 \2 \3/p' \
      build/cargo-test.log
    java_results |
      sed -n 's/^<testsuite .* tests="\([0-9]*\)" skipped="\([0-9]*\)" failures="\([0-9]*\)" errors="\([0-9]*\)".*/\1 \2 \3 \4/p' |
      awk '{ print $1 - $2 - $3 - $4, $3 + $4, $2 }'
  } | awk '{ passed += $1; failed += $2; skipped += $3 } END { print passed + 0, failed + 0, skipped + 0 }'
}

# Without their results, Gradle runs the tests again, and no old result is counted.
rm -rf java/*/build/test-results checks/build/test-results examples/*/build/test-results
mkdir -p build examples

cargo clippy --version &>/dev/null || quietly rustup component add clippy rustfmt
step rustfmt cargo fmt --all --check
step "shell and Python lint" "$root/dev" lint
# Gradle leaves a core idle while it starts and compiles.
rust_checks </dev/null &>build/cargo-test.log &
rust_job=$!
tasks=(check publishToMavenLocal)
$all && tasks+=(checkAll)
step "Java checks and tests" gradle_here "$in_checkout" --continue --parallel "-PrequireGpu=$require_gpu" "${tasks[@]}"
step "clippy and Rust tests" await_rust_checks
for example in $(gradle_examples); do
  [[ $example == spark && $all == false ]] && continue
  # These two do nothing without a GPU and its libraries.
  [[ $require_gpu == true && $example =~ ^(cublas|ipc)$ ]] && arguments=(--args=--require-gpu) || arguments=()
  step "example $example" gradle_example "$example" --quiet check run "${arguments[@]}"
done
step "the demo on odd files" demo_on_odd_files
for pom in examples/*/pom.xml; do
  [[ -f $pom ]] && step "example $(basename "$(dirname "$pom")")" maven "$in_checkout" --file "$pom" clean verify
done
$all && step "a clone and the release build" "$root/dev" test-consumers

read -r passed failed skipped < <(count_tests)
echo
for name in "${failed_steps[@]}"; do echo "FAILED: $name"; done
name_failed_tests | cut -c1-500 | sed -n 1,10p
# A check that is not a test, such as clippy, must not leave the line reading "0 failed".
((failed > 0)) || failed=${#failed_steps[@]}
((skipped == 0)) || echo "Skipped tests: $skipped"
echo "$passed passed, $failed failed"
((failed == 0))
