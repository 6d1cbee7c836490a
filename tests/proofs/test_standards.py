"""Trees and notes against RFC 9162, C2SP, and two implementations that are not ours."""

from base64 import b64decode
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pymerkle import InmemoryTree
from sigstore._internal.merkle import verify_merkle_inclusion
from sigstore._internal.rekor.checkpoint import SignedCheckpoint

from holdout.protocol import merkle
from holdout.protocol.checkpoints import VerifierKey, open_note
from holdout.protocol.faults import Fault
from tests.proofs.forger import root
from tests.support.clients import http
from tests.support.data import LABELS

# The example in C2SP's signed-note specification.
KEY = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
TEXT = "This is an example message.\n"
SIGNATURE = (
    "— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuw"
    "HjG1Yu72IneyaQM=\n"
)

LEAVES = [b"leaf %d" % number for number in range(34)]


def hashes(spans):
    return [root(LEAVES[start:end]) for start, end in spans]


def check_with_sigstore(leaf, index, size, proof, root_hash):
    shown = SimpleNamespace(log_index=index, tree_size=size, hashes=proof, root_hash=root_hash)
    entry = SimpleNamespace(inclusion_proof=shown, canonicalized_body=leaf)
    verify_merkle_inclusion(SimpleNamespace(_inner=entry))


def consistent_by_the_rfc(old, old_root, new, new_root, proof):
    """The steps of section 2.1.4.2, which shift bits where our code walks the tree."""
    if old == new or not proof:
        return old == new and not proof and old_root == new_root
    first, *rest = [old_root] * (old.bit_count() == 1) + proof
    fn, sn, fr, sr = old - 1, new - 1, first, first
    while fn & 1:
        fn, sn = fn >> 1, sn >> 1
    for node in rest:
        if sn == 0:
            return False
        if fn & 1 or fn == sn:
            fr, sr = merkle.node_hash(node, fr), merkle.node_hash(node, sr)
            while fn and not fn & 1:
                fn, sn = fn >> 1, sn >> 1
        else:
            sr = merkle.node_hash(sr, node)
        fn, sn = fn >> 1, sn >> 1
    return (fr, sr, sn) == (old_root, new_root, 0)


def test_a_vaults_proofs_and_checkpoints_convince_other_implementations(vault, name):
    test_set = vault.seal(name, LABELS)
    for _ in range(10):
        test_set.refresh()
    leaves = [entry["leaf"].encode() for entry in test_set.log()]
    theirs = InmemoryTree.init_from_entries(leaves)

    with http(vault) as client:

        def proof(kind, **query):
            reply = client.get(f"/test-sets/{name}/proofs/{kind}", params=query)
            return list(map(b64decode, reply.raise_for_status().json()["proof"]))

        for size in (1, 7, 8, len(leaves)):
            signed = theirs.get_root(size)
            for index in range(size):
                shown = proof("inclusion", index=index, size=size)
                check_with_sigstore(leaves[index], index, size, shown, signed)
                old, shown = index + 1, proof("consistency", old=index + 1, new=size)
                assert consistent_by_the_rfc(old, theirs.get_root(old), size, signed, shown)

    note = SignedCheckpoint.from_text(test_set.checkpoint())
    theirs.append_entry(list(test_set.log())[-1]["leaf"].encode())
    assert note.checkpoint.log_size == len(leaves) + 1
    assert note.checkpoint.log_hash == theirs.get_root().hex()
    vault_id, key_id, public = vault.key().split("+", 2)
    assert note.checkpoint.origin == f"{vault_id}/{test_set.info['id']}/1"
    [signature] = note.signed_note.signatures
    assert (signature.name, signature.sig_hash.hex()) == (vault_id, key_id)
    verifier = Ed25519PublicKey.from_public_bytes(b64decode(public)[1:])
    verifier.verify(b64decode(signature.signature), note.signed_note.note.encode())


def test_the_examples_of_the_rfc():
    b, c, d, f, j = (1, 2), (2, 3), (3, 4), (5, 6), (6, 7)
    g, h, i, k, rest = (0, 2), (2, 4), (4, 6), (0, 4), (4, 7)
    paths = {index: merkle.inclusion_path(index, 7) for index in (0, 3, 4, 6)}
    assert paths == {0: [b, h, rest], 3: [c, g, rest], 4: [f, j, k], 6: [i, k]}
    paths = {old: merkle.consistency_path(old, 7) for old in (3, 4, 6)}
    assert paths == {3: [c, d, g, rest], 4: [rest], 6: [i, j, k]}


@pytest.mark.parametrize("size", range(1, len(LEAVES)))
def test_a_proof_holds_only_as_it_is(size):
    signed, other = InmemoryTree.init_from_entries(LEAVES[:size]).get_root(), bytes(32)

    def spoilt(proof):
        yield from ([*proof, other], [other, *proof])
        for at in range(len(proof)):
            yield from ([*proof[:at], other, *proof[at + 1 :]], proof[:at] + proof[at + 1 :])

    def leads_to_root(leaf, index, proof):
        return merkle.nodes_from(leaf, index, size, proof).get((0, size)) == signed

    for index, leaf in enumerate(LEAVES[:size]):
        proof = hashes(merkle.inclusion_path(index, size))
        check_with_sigstore(leaf, index, size, proof, signed)
        assert leads_to_root(leaf, index, proof)
        assert not leads_to_root(b"other", index, proof)
        assert not leads_to_root(leaf, index + 1, proof)
        assert not any(leads_to_root(leaf, index, it) for it in spoilt(proof))

        old, before = index + 1, root(LEAVES[: index + 1])
        proof = hashes(merkle.consistency_path(old, size))
        assert consistent_by_the_rfc(old, before, size, signed, proof)
        assert merkle.is_consistent(old, before, size, signed, proof)
        assert not merkle.is_consistent(old, other, size, signed, proof)
        assert not merkle.is_consistent(old, before, size, other, proof)
        assert not any(merkle.is_consistent(old, before, size, signed, it) for it in spoilt(proof))


def test_the_example_note_of_c2sp():
    key = VerifierKey.parse(KEY)
    assert str(key) == KEY
    stranger = "— example.com/bar AAAAAAAA\n"
    assert open_note(f"{TEXT}\n{stranger * 15}{SIGNATURE}", [key]) == (TEXT, key)


@pytest.mark.parametrize(
    "note",
    [
        f"{TEXT}{SIGNATURE}",
        f"{TEXT}\n",
        f"{TEXT}\n{SIGNATURE[:-1]}",
        f"{TEXT}\n{SIGNATURE}\n",
        f"{TEXT}\n{SIGNATURE.replace('—', '-')}",
        f"{TEXT}\n{SIGNATURE.replace('QM=', 'QN=')}",
        f"{TEXT}\n{SIGNATURE.replace('foo', 'bar')}",
        f"{TEXT}\n{SIGNATURE}{SIGNATURE.replace('Yu72', 'Yu73')}",
        f"{TEXT}\n{SIGNATURE}— a\x01b AAAAAAAA\n",
        f"{TEXT.upper()}\n{SIGNATURE}",
    ],
)
def test_a_malformed_or_altered_note_is_refused(note):
    with pytest.raises(Fault) as raised:
        open_note(note, [VerifierKey.parse(KEY)])
    assert raised.value.check == "signature"
