def test_a_person_reads_what_goes_and_types_the_name(cli, sealed):
    cli.score(sealed, 10)
    cli("receipt", sealed, "w10", "--out", "receipt.json")
    erase = ("erase", sealed, "--reason", "asked to")
    assert f"--confirm {sealed}" in cli(*erase, status=2).err
    cli(*erase, "--confirm", "yes", status=2)
    cli.is_at_terminal = True
    assert "1 spec, 1 look" in cli(*erase, stdin=b"y\n", status=1).err
    cli("show", sealed)

    assert "backups" in cli(*erase, stdin=f"{sealed}\n".encode()).out

    cli.is_at_terminal = False
    assert "asked to" in cli("show", sealed, status=5).err
    assert "Already erased" in cli(*erase).out
    assert "text erased" in cli("log", sealed).out
    cli("export", sealed, "--out", "export.json")
    key = cli.json("key")["key"]
    assert "was erased" in cli("verify", "receipt.json", "export.json", "--key", key).out
