"""Assertions that several test files share."""

MS = 10**6
# Our times come from the monotonic clock and an offset, and the agents' from the wall clock.
CLOCK_SLACK_NS = 2 * MS


def assert_covers(event, first_ns, last_ns):
    assert event.startTime - CLOCK_SLACK_NS <= first_ns, event
    assert last_ns <= event.startTime + event.duration + CLOCK_SLACK_NS, event


def assert_within(event, first_ns, last_ns):
    assert first_ns - CLOCK_SLACK_NS <= event.startTime, event
    assert event.startTime + event.duration <= last_ns + CLOCK_SLACK_NS, event


def _calls(log):
    """Pairs each call of an entry point with its return, or with None."""
    calls, open_calls = [], []
    for line in log:
        if line.what == "enter":
            calls.append([line, None])
            open_calls.append(calls[-1])
        elif line.what == "return":
            open_calls.pop()[1] = line
    return calls


def _assert_startups_match(events, log):
    startups = [
        startup
        for startup in events.of("AgentStartup")
        if startup.outcome in ("returned", "never-returned") and not startup.name.endswith(".jar")
    ]
    calls = _calls(log)
    assert [(s.entryPoint, s.options or "", s.depth, s.returnCode) for s in startups] == [
        (call.entry, call.options, call.depth, end and end.code) for call, end in calls
    ]
    for startup, (call, end) in zip(startups, calls, strict=True):
        assert startup.path == (None if call.entry.endswith("_builtin") else call.library)
        assert startup.dynamic == call.entry.startswith("Agent_OnAttach")
        assert startup.outcome == ("returned" if end else "never-returned")
        if end:
            assert_covers(startup, call.time, end.time)


def assert_matches_log(events, log):
    """One JVM's events say what its scripted native agents logged: no more, and no less."""
    _assert_startups_match(events, log)

    created = [e for e in events.of("EnvCreate") if "libinstrument" not in (e.caller or "")]
    logged = log.where(what="env", code=0)
    assert [env.address for env in created] == logged.values("address")
    for env, line in zip(created, logged, strict=True):
        assert line.library.endswith(env.caller)
        assert (env.version, env.evidence) == (0x30010200, "observed")

    disposed = log.where(what="dispose", code=0).values("address")
    ours = [e.address for e in events.of("EnvDispose") if e.address in logged.values("address")]
    assert ours == disposed

    unloads = [e for e in events.of("AgentUnload") if "libinstrument" not in (e.path or "")]
    logged = log.where(what="unload")
    assert len(unloads) == len(logged)
    for unload, line in zip(unloads, logged, strict=True):
        assert unload.path in (line.library, None)
        if unload.outcome == "returned":
            assert_covers(unload, line.time, line.time)


def live_envs(log):
    """The addresses of the envs that the scripted native agents still hold, oldest first."""
    live = []
    for line in log.where(code=0):
        if line.what == "env":
            live.append(line.address)
        elif line.what == "dispose":
            live.remove(line.address)
    return live


def assert_one_error(process, *words):
    """Standard error has one line from jvmsnoop beside "ready", and it holds these words."""
    lines = [line for line in process.stderr.splitlines() if line.startswith("jvmsnoop: ")]
    errors = [line for line in lines if line != "jvmsnoop: ready"]
    assert len(errors) == 1, process.stderr
    if errors == lines:
        assert process.stderr == errors[0] + "\n"
    for word in words:
        assert str(word) in errors[0]
