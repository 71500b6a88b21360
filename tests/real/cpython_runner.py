"""Runs one module of CPython's suite, from after a given test, and says when each test starts
and ends. Debian's Python runs this, natively and in the model."""

import os
import sys
import unittest

REPORT = os.dup(1)
os.dup2(1, 2)


def say(*words):
    os.write(REPORT, f"\n@ {' '.join(words)}\n".encode())


def flattened(suite):
    for each in suite:
        yield from flattened(each) if isinstance(each, unittest.TestSuite) else [each]


class Result(unittest.TestResult):
    def startTest(self, test):
        super().startTest(test)
        self.before = len(self.errors), len(self.failures), len(self.skipped)
        say(test.id(), "started")

    def stopTest(self, test):
        super().stopTest(test)
        errors, failures, skipped = self.before
        problems = self.errors[errors:] + self.failures[failures:]
        for _, text in problems:
            print(text, file=sys.stderr)
        say(test.id(), "failed" if problems else "skipped" if self.skipped[skipped:] else "passed")


def main(module, last_done=None):
    tests = list(flattened(unittest.defaultTestLoader.loadTestsFromName(f"test.{module}")))
    first = [test.id() for test in tests].index(last_done) + 1 if last_done else 0
    unittest.TestSuite(tests[first:]).run(Result())
    say("end", "reached")


main(*sys.argv[1:])
