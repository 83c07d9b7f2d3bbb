// Who gets in, and what happens between machines. Hosts are network namespaces of the test's own.

#include "client/local_cluster.h"
#include "tests/cli/shell.h"
#include "tests/support/graph_builder.h"

namespace graphmill::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// `serve N COMMAND...` starts task N of $cluster and waits until it listens. `ask LABEL FETCH COMMAND...` runs a step.
constexpr char kHelpers[] = R"sh(
  unset GRAPHMILL_TLS
  serve() { n=$1; shift; rm sync; mkfifo sync
            "$@" --cluster "$cluster" --task $n --ready-fd 3 3>sync 2>log$n & tasks="$tasks $!"; read _ <sync || cat log$n; }
  stop() { kill $tasks 2>/dev/null; wait $tasks; tasks=; }
  ask() { label=$1 fetch=$2; shift 2; echo "$label: $(timeout 40 "$@" g.pb --fetch $fetch 2>&1 | tail -n 1)"; }
  await() { for try in $(seq 1000); do eval "$1" && return; sleep 0.02; done; echo "never: $1"; }
  trap stop EXIT
)sh";

class Security : public FromAShell {
 protected:
  Security() {
    GraphBuilder g;
    g.On(OnTask(0));
    const Out seven = g.Named("here").Constant(7);
    for (const char* prefix : {"inside", "../outside", "link/outside"}) {
      const Out save = g.Op("SaveV2", {g.Constant<std::string>(prefix), g.Constant(Vector<std::string>({"x"})),
                                       g.Constant(Vector<std::string>({""})), seven});
      g.Named(Cat("save", prefix[0] == '.' ? "/up" : Cat("/", prefix))).Op("Identity", {seven, After(save)});
    }
    const Out big = g.Op("Fill", {g.Constant(Vector({1 << 21})), seven});
    g.On(OnTask(1));
    g.Named("there").Op("Neg", {seven});
    g.Named("big").Op("Max", {big, g.Constant(0)});
    const std::vector types = {DType::kInt32};
    const Out queue = g.Op("FIFOQueueV2", {}, {{"component_types", types}});
    g.Named("stuck").Op("QueueDequeueV2", {queue}, {{"component_types", types}});
    folder_.Write("g.pb", g.graph().SerializeAsString());
    for (const auto& [task, address] : ports_.spec()) ports_.Kill(task);
  }

  // $cluster is two tasks at $at0 and $at1, and the port of $at2 is free too.
  std::string OnLoopback(const std::string& script) const {
    std::string prologue;
    for (const auto& [task, address] : ports_.spec()) prologue += Cat("at", task.index, "=", address, "\n");
    return Shell(Cat(prologue, R"(cluster="{\"worker\": [\"$at0\", \"$at1\"]}"; spare=${at2#*:})", kHelpers, script));
  }

 private:
  client::LocalCluster ports_ = Must(client::LocalCluster::Start({{{"worker", 3}}, GRAPHMILL_PROGRAM}));
};

void ExpectAnswers(const std::string& output, const std::map<std::string, std::string>& phrases_by_label) {
  EXPECT_THAT(output, Not(HasSubstr("never: ")));
  for (const auto& [label, phrase] : phrases_by_label)
    EXPECT_THAT("\n" + output, testing::ContainsRegex(Cat("\n", label, ": [^\n]*", phrase)));
}

TEST_F(Security, CertsKeepsKeysPrivateAndNeverReplacesAnAuthority) {
  const std::string output = Shell(R"(
      umask 0; graphmill certs c --host a.example; cp -r c before; stat -c '%a %n' c/ca.key c/*/tls.key c/task
      graphmill certs c --host ::1 --host '*.example'; cmp c/ca.key before/ca.key && cmp c/ca.crt before/ca.crt &&
        ! cmp -s c/task/tls.crt before/task/tls.crt && echo renewed
      rm c/ca.crt; graphmill certs c --host a; cmp c/ca.key before/ca.key)");
  for (const char* phrase : {"600 c/ca.key\n600 c/client/tls.key\n600 c/task/tls.key\n700 c/task", "Kept the authority",
                             "renewed", "Cannot read c/ca.crt"}) {
    EXPECT_THAT(output, Says(phrase, 0));
  }
}

TEST_F(Security, ATaskDoesNotStartWithCertificatesThatCannotWork) {
  const std::string output = OnLoopback(R"sh(
      graphmill certs c --cluster "$cluster"; graphmill certs other --host elsewhere; graphmill certs old --host 127.0.0.1
      try() { echo "$1: $(timeout 10 $3 graphmill serve --cluster "$cluster" --task 0 --tls $2 2>&1)"; }
      spoil() { rm -rf bad; cp -r c/task bad; cp $2 bad/$1; try $1 bad; }
      try absent nowhere; try host other/task
      spoil ca.crt other/ca.crt; spoil tls.key other/task/tls.key; spoil tls.crt g.pb
      try expired old/task "env FAKETIME=+2y LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketime.so.1)")sh");
  ExpectAnswers(output, {{"absent", "Cannot read nowhere/ca.crt"},
                         {"host", "does not name this task's host, 127.0.0.1"},
                         {"ca.crt", "ca.crt does not vouch for tls.crt"},
                         {"tls.key", "the key does not belong to the certificate"},
                         {"tls.crt", "not in PEM form"},
                         {"expired", "certificate has expired"}});
}

TEST_F(Security, WithTlsOnlyACertificateOrTheLoopbackPortLetsAClientIn) {
  const std::string output = OnLoopback(R"(
      graphmill certs c --cluster "$cluster"; graphmill certs other --cluster "$cluster"
      cat c/ca.crt >>other/client/ca.crt  # It trusts the task, which does not trust it.
      serve 0 graphmill serve --tls c/task --loopback-port $spare; serve 1 graphmill serve --tls c/task
      export GRAPHMILL_TARGET=grpc://$at0
      ask flag there graphmill run --tls c/client
      ask variable there env GRAPHMILL_TLS=c/client graphmill run
      ask loopback there graphmill run --target grpc://$at2
      ask missing there graphmill run
      ask wrong there graphmill run --tls other/client
      ask downgrade there graphmill run --tls c/client --target grpc://$at2
      echo status: $(graphmill status --tls c/client | grep -c serving)
      stop; serve 0 graphmill serve --tls c/task; serve 1 graphmill serve
      ask plain-task there graphmill run --tls c/client)");
  ExpectAnswers(output, {{"flag", "= -7"},
                         {"variable", "= -7"},
                         {"loopback", "= -7"},
                         {"missing", "UNAVAILABLE.*it hung up"},
                         {"wrong", "UNAVAILABLE.*TLS handshake failed"},
                         {"downgrade", "UNAVAILABLE.*TLS handshake failed"},
                         {"status", "2"},
                         {"plain-task", "UNAVAILABLE: /job:worker/task:1.*TLS handshake failed"}});
}

TEST_F(Security, ATaskThatIsOpenToTheNetworkTouchesOnlyItsDataDir) {
  const std::string output = OnLoopback(R"(
      mkdir data; ln -s .. data/link; export GRAPHMILL_TARGET=grpc://$at0
      serve 0 graphmill serve --insecure; serve 1 graphmill serve
      ask none save/inside graphmill run; ask mixed there graphmill run; stop
      serve 0 graphmill serve --insecure --data-dir data
      ask inside save/inside graphmill run; ask up save/up graphmill run; ask link save/link/outside graphmill run
      echo files: $(find . -name '*.index'))");
  ExpectAnswers(output, {{"none", "PERMISSION_DENIED.*without --data-dir"},
                         {"mixed", "only one of the two tasks has --insecure"},
                         {"inside", "= 7"},
                         {"up", "PERMISSION_DENIED"},
                         {"link", "PERMISSION_DENIED"}});
  EXPECT_THAT(output, HasSubstr("files: ./data/inside.index\n"));
}

TEST_F(Security, ProxyVariablesCaptureNothing) {
  ExpectAnswers(OnLoopback(R"(
      export grpc_proxy=http://$at2 https_proxy=http://$at2 http_proxy=http://$at2; unset no_proxy no_grpc_proxy
      graphmill certs c --cluster "$cluster"
      for flags in '' '--tls c/task'; do
        serve 0 graphmill serve $flags; serve 1 graphmill serve $flags
        ask "with$flags" there graphmill run --target grpc://$at0 $flags; stop
      done)"),
                {{"with", "= -7"}, {"with--tls c/task", "= -7"}});
}

// Hosts `a` at 10.0.0.1 and `b` at 10.0.0.2, joined by `wire`. They and their processes end with the script.
class Hosts : public Security {
 protected:
  void SetUp() override {
    if (Shell(Cat(kApart, " true")) != "exit 0\n") GTEST_SKIP() << "Making namespaces takes root";
  }

  std::string OnHosts(const std::string& script) const {
    folder_.Write("script", Cat(kHelpers, R"(
        mount -t tmpfs none /run; ip netns add a; ip netns add b
        ip link add wire netns a type veth peer name wire netns b
        a='ip netns exec a' b='ip netns exec b'
        $a ip address add 10.0.0.1/24 dev wire; $b ip address add 10.0.0.2/24 dev wire
        $a ip address add fd01::1/64 dev wire nodad; $b ip address add fd01::2/64 dev wire nodad
        for on in "$a" "$b"; do $on ip link set lo up; $on ip link set wire up; done
        printf '127.0.0.1 localhost\n::1 localhost\n10.0.0.2 second\n' >hosts; mount --bind hosts /etc/hosts
        cluster='{"worker": ["10.0.0.1:1000", "second:1000"]}'; export GRAPHMILL_TARGET=grpc://10.0.0.1:1000
        graphmill certs c --cluster "$cluster" >/dev/null
        )",
                                script));
    return Shell(Cat(kApart, " sh script"));
  }

 private:
  static constexpr char kApart[] = "unshare --net --mount --pid --fork --mount-proc --kill-child";
};

TEST_F(Hosts, APartitionIsUnavailableWithinTheBoundAndHeals) {
  const std::string output = OnHosts(R"(
      export GRAPHMILL_TLS=c/client
      serve 0 $a graphmill serve --tls c/task --heartbeat-timeout 2; serve 1 $b graphmill serve --tls c/task
      ask before there $a graphmill run
      ask cut stuck $a graphmill run >cut & step=$!; await "$a graphmill status | grep -q queue"
      $b ip link set wire down; timeout 4 tail --pid $step -s 0.05 -f /dev/null; cat cut
      ask during there $a graphmill run
      $b ip link set wire up; await "$a graphmill run g.pb --fetch there >/dev/null 2>&1"
      ask healed big $b graphmill run)");
  ExpectAnswers(output, {{"before", "= -7"},
                         {"cut", "UNAVAILABLE: /job:worker/task:1 at second:1000 .* silent for 2 s"},
                         {"during", "UNAVAILABLE: /job:worker/task:1"},
                         {"healed", "= 7"}});
}

TEST_F(Hosts, ATransferThatTakesSeveralBoundsIsNoFault) {
  ExpectAnswers(OnHosts(R"(
      $a tc qdisc add dev wire root tbf rate 15mbit burst 32kb latency 50ms
      serve 0 $a graphmill serve --insecure --heartbeat-timeout 1.5; serve 1 $b graphmill serve --insecure
      ask slow big $a graphmill run --insecure)"),
                {{"slow", "= 7"}});
}

TEST_F(Hosts, AClientWhoseHostVanishesLosesItsStepAndItsSession) {
  const std::string output = OnHosts(R"sh(
      cluster='{"worker": ["[fd01::1]:1000", "[fd01::1]:1001"]}'; export GRAPHMILL_TARGET='grpc://[fd01::1]:1000'
      for task in 0 1; do serve $task $a graphmill serve --insecure --heartbeat-timeout 0.7 --reclaim-after 0.1; done
      count() { $a graphmill status --insecure | awk '/^  (sessions|steps)/ { printf "%s ", $2 }'; }
      $b graphmill run g.pb --fetch stuck --insecure & await "$a graphmill status --insecure | grep -q queue"
      kill -STOP $!; sleep 3; echo stopped: $(count)
      $b ip link set wire down; await '[ "$(count)" = "0 0 0 0 " ]'; echo vanished: $(count))sh");
  ExpectAnswers(output, {{"stopped", "1 1 0 0"}, {"vanished", "0 0 0 0"}});
}

TEST_F(Hosts, NobodyGetsInOrOutWithoutTheRightCertificateOrInsecure) {
  const std::string output = OnHosts(R"sh(
      graphmill certs other --cluster "$cluster"; cp -r c twin; graphmill certs twin --host 10.0.0.2
      echo "unasked: $($a graphmill serve --cluster "$cluster" --task 0 2>&1)"
      serve 0 $a graphmill serve --tls c/task; serve 1 $b graphmill serve --tls other/task
      ask task there $b graphmill run --tls c/client
      ask client here $b graphmill run --tls other/client
      ask missing here $b graphmill run --insecure
      ask plain here $b graphmill run; stop
      cluster='{"worker": ["10.0.0.2:1000"]}'; serve 0 $b graphmill serve --tls twin/task
      ask name here $a graphmill run --tls c/client --target grpc://second:1000; stop
      cluster='{"worker": ["localhost:1000", "second:1000"]}'; serve 0 $a graphmill serve
      ask outwards there $a graphmill run --target grpc://localhost:1000
      echo bound: $($a ss -Hltn | awk '{ print $4 }' | sort))sh");
  ExpectAnswers(output, {{"unasked", "not a loopback address"},
                         {"task", "UNAVAILABLE: /job:worker/task:1 .*TLS handshake failed"},
                         {"client", "TLS handshake failed"},
                         {"missing", "it hung up"},
                         {"plain", "PERMISSION_DENIED.*not a loopback address"},
                         {"name", "its certificate does not name that host"},
                         {"outwards", "/job:worker/task:1 .*not a loopback address"},
                         {"bound", R"((127.0.0.1:1000 \[::1\]:1000|\[::1\]:1000 127.0.0.1:1000))"
                                   "\n"}});
}

TEST_F(Hosts, OnLoopbackAnotherUserIsRefusedInEitherDirection) {
  const std::string output = OnHosts(R"sh(
      cp $(command -v graphmill) .; chmod a+rx . g.pb graphmill; PATH=.:$PATH
      owner="$a setpriv --reuid 60001 --regid 60001 --clear-groups"; stranger="$a setpriv --reuid 60002 --regid 60002 --clear-groups"
      cluster='{"worker": ["localhost:2000", "127.0.0.1:2001"]}'; export GRAPHMILL_TARGET=grpc://localhost:2000
      serve 0 $owner graphmill serve --metrics-port 2002; serve 1 $stranger graphmill serve --metrics-port 2003 --public-metrics
      ask owner here $owner graphmill run; ask root here $a graphmill run
      ask stranger here $stranger graphmill run --insecure
      ask ipv6 here $stranger graphmill run --insecure --target 'grpc://[::1]:2000'
      ask wary here $stranger graphmill run
      ask squatted there $owner graphmill run
      metrics() { echo "$1: $($2 bash -c "exec 3<>/dev/tcp/127.0.0.1/$3; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; head -n 1 <&3")"; }
      metrics own-metrics "$owner" 2002; metrics other-metrics "$stranger" 2002; metrics public-metrics "$owner" 2003
      echo log: $(grep Refused log0))sh");
  ExpectAnswers(output, {{"owner", "= 7"},
                         {"root", "= 7"},
                         {"stranger", "it hung up"},
                         {"ipv6", "it hung up"},
                         {"wary", "PERMISSION_DENIED.*another user \\(uid 60001\\)"},
                         {"squatted", "/job:worker/task:1 .*another user \\(uid 60002\\)"},
                         {"own-metrics", "200"},
                         {"other-metrics", "403"},
                         {"public-metrics", "200"},
                         {"log", "uid 60002 is neither"}});
}

}  // namespace
}  // namespace graphmill::test
