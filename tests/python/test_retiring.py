"""The server replaces a worker that a function has left work in."""

from support.product import has_ended, python_file, wait_until

FUNCTIONS = python_file("""
    import os, subprocess, threading, time
    from tablecast.conn.dev import Data, DataGenSrc

    def chatter():
        while True:
            os.write(1, b"from leaky\\\\n")
            time.sleep(0.01)

    @publisher(DataGenSrc([Data({"n": [1]})]), ["t"], retries=0)
    def leaky(t):
        threading.Thread(target=chatter).start()
        return t.select(worker=lit(os.getpid()), child=lit(subprocess.Popen(["sleep", "99"]).pid))

    @transformer(["t"], ["u"], retries=0)
    def quiet(t):
        time.sleep(0.1)
        print("from quiet")
""")


def test_what_a_function_leaves_running_ends_with_its_run(tc):
    tc.apply({"w/f.py": FUNCTIONS})
    plan = tc.trigger("w/leaky")
    wait_until(lambda: all(map(has_ended, tc.data("w/t")[0])))
    assert tc("plan", "logs", plan["id"]).stdout.rstrip().endswith("from quiet")
    assert "from leaky" not in tc("plan", "logs", tc.trigger("w/quiet")["id"]).stdout
