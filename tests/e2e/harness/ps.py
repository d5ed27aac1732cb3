"""Runs jvmsnoop ps and reads its JSON lines."""

import hashlib
import json


def ps(lab, *arguments, status=0, prefix=(), env=None):
    """The JVMs that it lists, by pid."""
    run = lab.jvmsnoop("ps", "--json", *arguments, status=status, prefix=prefix, env=env)
    return {jvm["pid"]: jvm for jvm in map(json.loads, run.stdout.splitlines())}


def ps_one(lab, pid, *arguments, **keywords):
    (jvm,) = ps(lab, "-p", pid, *arguments, **keywords).values()
    return jvm


def columns(items, *names):
    return [tuple(item[name] for name in names) for item in items]


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()
