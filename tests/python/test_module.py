"""Tests the module wherever `import graphmill` finds it. tests/package/check.sh lays it out and runs this."""

import json
import multiprocessing
import os
import select
import signal
import subprocess
import sys
import unittest

import graphmill

PATIENCE = 30


def tasks_of(target):
    status = subprocess.check_output([graphmill.COMMAND, "status", "--json", "--target", target])
    return {task["name"]: os.pidfd_open(int(task["pid"])) for task in json.loads(status)["tasks"]}


def have_ended(tasks, within):
    return all(select.select([task], [], [], within)[0] for task in tasks.values())


def start_python(program):
    return subprocess.Popen(
        [sys.executable, "-u", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


class LocalClusterTest(unittest.TestCase):
    def test_serves_the_tasks_asked_for_until_the_block_ends(self):
        with graphmill.LocalCluster(workers=2, ps=1) as cluster:
            tasks = tasks_of(cluster.target)
        self.assertCountEqual(tasks, ["/job:ps/task:0", "/job:worker/task:0", "/job:worker/task:1"])
        self.assertTrue(have_ended(tasks, within=0))
        cluster.close()

    def test_an_exception_passes_and_ends_the_tasks(self):
        with self.assertRaises(KeyError), graphmill.LocalCluster(1) as cluster:
            tasks = tasks_of(cluster.target)
            raise KeyError
        self.assertTrue(have_ended(tasks, within=0))

    def test_a_cluster_that_cannot_start_raises(self):
        with self.assertRaisesRegex(RuntimeError, "--workers=0 --ps=0` exited with 2"):
            graphmill.LocalCluster(workers=0)

    def test_the_tasks_end_when_python_is_killed(self):
        with start_python("import graphmill; c = graphmill.LocalCluster(2); print(c.target); input()") as owner:
            tasks = tasks_of(owner.stdout.readline().strip())
            owner.kill()
            self.assertTrue(have_ended(tasks, within=PATIENCE))

    def test_ctrl_c_spares_the_tasks(self):
        program = (
            "import graphmill, signal; c = graphmill.LocalCluster(1); signal.signal(signal.SIGINT, signal.SIG_IGN);"
            "print(c.target); input()"
        )
        with start_python(program) as owner:
            tasks = tasks_of(owner.stdout.readline().strip())
            os.killpg(owner.pid, signal.SIGINT)
            self.assertFalse(have_ended(tasks, within=0.3))
            owner.communicate("\n")

    def test_a_forked_child_does_not_keep_the_tasks(self):
        with graphmill.LocalCluster(1) as cluster:
            tasks = tasks_of(cluster.target)
            child = multiprocessing.get_context("fork").Process(target=signal.pause, daemon=True)
            child.start()
        self.assertTrue(have_ended(tasks, within=0))
        child.kill()

    def test_a_forked_child_does_not_end_the_tasks(self):
        with graphmill.LocalCluster(1) as cluster:
            child = multiprocessing.get_context("fork").Process(target=cluster.close)
            child.start()
            child.join()
            self.assertFalse(have_ended(tasks_of(cluster.target), within=0.3))


class CommandTest(unittest.TestCase):
    def test_passes_on_arguments_and_the_exit_code(self):
        command = [sys.executable, "-m", "graphmill", "up", "--workers", "1", "--", "sh", "-c", "exit 7"]
        self.assertEqual(subprocess.call(command), 7)


if __name__ == "__main__":
    unittest.main()
