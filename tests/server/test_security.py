"""TLS and authentication."""

import json
import signal
import subprocess

import grpc
import numpy as np
import pytest
from support.credentials import ANN, BOB, certify, tls
from support.daemon_process import DaemonProcess
from support.processes import eventually, output_of, refusal, start_client, start_cpp_client
from support.raw_client import RawClient

import tensord as td
from tensord._transport import wire


@pytest.fixture
def guarded(secrets):
    flags = *tls(secrets), f"--tokens={secrets}/tokens", "--verbose"
    with DaemonProcess(*flags) as daemon:
        yield daemon
        assert "0123456789abcdef" not in daemon.log


def test_both_clients_work_over_tls_with_a_token(guarded, secrets):
    with td.connect(guarded.address, token=ANN, ca=secrets / "tls.crt"):
        assert td.tensor(np.ones(10**6)).numpy().sum() == 10**6
        td.cancel()
    variables = {"TENSORD_TOKEN": BOB + "\n", "TENSORD_CA": str(secrets / "tls.crt")}
    python = start_client("print(td.ones(2).sum().item())", guarded.address, **variables)
    assert output_of(python) == "2.0\n"
    assert output_of(start_cpp_client(10, guarded.address, **variables)) == "10 10\n"


def test_each_way_of_failing_to_get_in_is_explained(guarded, secrets):
    ca, stranger = secrets / "tls.crt", certify(secrets, "stranger")["cert"]
    for options, explanation in [
        ({"ca": ca}, "needs a token"),
        ({"ca": ca, "token": ANN[:-1]}, "does not know this token"),
        ({"ca": stranger, "token": ANN}, "(?i)certificate"),
        ({"token": ANN}, "if it uses TLS"),
    ]:
        with pytest.raises(td.SessionError, match=explanation):
            td.connect(guarded.address, **options)
    with pytest.raises(ValueError, match="PEM"):
        td.connect(guarded.address, ca=secrets / "tokens")
    cpp = start_cpp_client(1, guarded.address, TENSORD_CA=str(ca))
    assert "UNAUTHENTICATED" in cpp.communicate(timeout=30)[1]


def test_every_rpc_but_health_needs_a_token(secrets):
    service = wire.message_class("Open").DESCRIPTOR.file.services_by_name["TensorService"]
    methods = [wire.SERVICE + method.name for method in service.methods]
    methods += [
        f"/grpc.reflection.{v}.ServerReflection/ServerReflectionInfo" for v in ("v1", "v1alpha")
    ]
    with DaemonProcess(f"--tokens={secrets}/tokens") as daemon, RawClient(daemon.address) as raw:
        for method in methods:
            with pytest.raises(grpc.RpcError) as refused:
                next(raw.channel.stream_stream(method)(iter([b""]), timeout=10))
            assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED, method
        assert raw.channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
        command = ["grpcurl", "-plaintext", "-H", f"authorization: Bearer {ANN}", daemon.address]
        reply = subprocess.check_output([*command, "tensord.v1.TensorService/Inspect"])
        assert json.loads(reply)["user"] == "ann"


def test_knowing_the_id_of_another_users_session_is_not_enough(guarded, secrets):
    ca = secrets / "tls.crt"
    with td.connect(guarded.address, token=ANN, ca=ca) as anns:
        secret = td.ones(10**6)
        td.synchronize()
        with td.connect(guarded.address, token=BOB, ca=ca) as bobs:
            for method in ("Close", "Cancel", "Execute", "GetStats"):
                with pytest.raises(grpc.RpcError, match="another user's"):
                    bobs._client.channel.call(method, 10, session=anns._client.id)
            with pytest.raises(grpc.RpcError, match="another user's"):
                next(bobs._client.channel.download(session=anns._client.id, tensor=secret._handle))
        assert secret.amax().item() == 1


def test_sighup_reloads_the_tokens_and_ends_the_sessions_of_revoked_ones(guarded, secrets):
    def reload(text, outcome):
        (secrets / "tokens").write_text(text)
        guarded.process.send_signal(signal.SIGHUP)
        eventually(lambda: outcome in guarded.log)

    def connect(token):
        return td.connect(guarded.address, token=token, ca=secrets / "tls.crt")

    with connect(ANN) as anns, connect(BOB) as bobs:
        reload(f"{ANN}\n", "keeping the old tokens: line 1")
        bobs.synchronize()
        reload("", "the file is empty")
        bobs.synchronize()
        reload(f"\ufeffann {ANN}\ncy cy-0123456789abcdef\n", "reloaded 2 tokens")
        anns.synchronize()
        with pytest.raises(td.SessionError, match="revoked"):
            bobs.synchronize()
    connect("cy-0123456789abcdef").close()
    with pytest.raises(td.SessionError, match="does not know"):
        connect(BOB)


def test_mutual_tls_admits_only_certified_clients_and_names_them(secrets):
    ann, stranger, ca = certify(secrets, "ann"), certify(secrets, "eve"), secrets / "tls.crt"
    with DaemonProcess(*tls(secrets), f"--tls_client_ca={ann['cert']}") as daemon:
        with td.connect(daemon.address, ca=ca, **ann):
            td.publish("w", td.ones(1))
            assert td.published()["w"].owner == "ann"
        variables = {
            f"TENSORD_{name.upper()}": str(path) for name, path in {**ann, "ca": ca}.items()
        }
        assert output_of(start_cpp_client(1, daemon.address, **variables)) == "1 1\n"
        for identity in ({}, stranger):
            with pytest.raises(td.SessionError, match="cannot connect"):
                td.connect(daemon.address, ca=ca, **identity)


def test_other_machines_are_let_in_only_with_tls_and_authentication(secrets):
    for half in (tls(secrets), [f"--tokens={secrets}/tokens"]):
        assert "--insecure" in refusal("--listen=0.0.0.0:0", *half)
    assert "--public_metrics" in refusal("--listen=127.0.0.1:0", "--metrics=0.0.0.0:0")


def test_bad_secrets_stop_the_daemon_from_starting(secrets):
    start, other = "--listen=127.0.0.1:0", certify(secrets, "other")["key"]
    assert "key" in refusal(start, tls(secrets)[0], f"--tls_key={other}")
    assert "go together" in refusal(start, tls(secrets)[0])
    assert "cannot load" in refusal(start, f"--tokens={secrets}/absent")
    (secrets / "tokens").write_text("ann short\n")
    assert "fewer than 16" in refusal(start, f"--tokens={secrets}/tokens")


def test_first_secrets_are_private_and_replace_nothing(secrets):
    assert [(secrets / name).stat().st_mode & 0o077 for name in ("tls.key", "tokens")] == [0, 0]
    assert "already" in refusal(f"--make_secrets={secrets}")
    assert "neither" in refusal(f"--make_secrets={secrets}/new", "--hosts=a b")
