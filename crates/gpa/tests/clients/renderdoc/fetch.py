"""Prints, as JSON, every counter that RenderDoc has for each draw of a capture."""

import json
import sys

import renderdoc as rd


def draws(actions):
    for action in actions:
        if action.flags & rd.ActionFlags.Drawcall:
            yield action.eventId
        yield from draws(action.children)


def fetch(replay, counters):
    """Each counter's name, with its values in the order of the draws."""
    events = set(draws(replay.GetRootActions()))
    values = {}
    for result in replay.FetchCounters(counters):
        counter = replay.DescribeCounter(result.counter)
        real = counter.resultType == rd.CompType.Float
        if result.eventId in events:
            value = result.value.d if real else result.value.u64
            values.setdefault(counter.name, []).append(value)
    return values


def main(path):
    rd.InitialiseReplay(rd.GlobalEnvironment(), [])
    capture = rd.OpenCaptureFile()
    assert capture.OpenFile(path, "", None).OK()
    status, replay = capture.OpenCapture(rd.ReplayOptions(), None)
    assert status.OK(), status.Message()
    counters = replay.EnumerateCounters()
    generic = [counter for counter in counters if rd.IsGenericCounter(counter)]
    ours = [counter for counter in counters if rd.IsAMDCounter(counter)]
    print(json.dumps({"generic": fetch(replay, generic), "ours": fetch(replay, ours)}))
    replay.Shutdown()
    capture.Shutdown()
    rd.ShutdownReplay()


main(sys.argv[1])
