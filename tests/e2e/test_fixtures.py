"""Other tests judge jvmsnoop by the scripted agents' log, so check that it tells the truth."""


def test_scripted_agents_log_what_they_did(lab, fixtures, stripped_jdk):
    library = fixtures.library("scripted")
    jvm = lab.jvm(
        stripped_jdk,
        f"-agentpath:{library}=env,init-env:1",
        f"-javaagent:{fixtures.jar('scripted')}",
    )
    jvm.attach(library, "env-refused,env-thread,dispose,return:7", succeeds=False)
    assert jvm.maps(stripped_jdk.libjvm)
    assert jvm.send("echo", "alive") == "alive"
    jvm.finish()

    log = jvm.log()
    assert log.values("what") == [
        *["enter", "env", "return", "init", "env", "init-return", "java-enter", "java-return"],
        *["enter", "env", "env", "dispose", "return", "unload"],
    ]
    assert log.where(what="env").values("code", "depth") == [(0, 0), (0, -1), (-3, 0), (0, -1)]
    assert log.where(what="return").values("entry", "code") == [
        ("Agent_OnLoad", 0),
        ("Agent_OnAttach", 7),
    ]
