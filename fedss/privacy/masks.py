"""The secure sum: masks that hide each site's integers, and cancel over the whole cohort."""

from base64 import b32encode
from collections.abc import Collection, Mapping
from hashlib import sha256

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedss.arrays import Integers, Words
from fedss.errors import InputError

Cohort = Mapping[str, bytes]  # each site's name and X25519 public key
WORD = np.dtype("<u8")


def new_private_key() -> bytes:
    return X25519PrivateKey.generate().private_bytes_raw()


def public_key_of(private_key: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(private_key).public_key().public_bytes_raw()


def shared_secret(private_key: bytes, public_key: bytes) -> bytes:
    mine = X25519PrivateKey.from_private_bytes(private_key)
    try:
        return mine.exchange(X25519PublicKey.from_public_bytes(public_key))
    except ValueError:  # the wrong length, or a point that would make the secret zero
        raise InputError("a site's public key is not a usable X25519 key") from None


def cohort_hash(study_hash: bytes, cohort: Cohort) -> bytes:
    members = (sha256(name.encode()).digest() + cohort[name] for name in sorted(cohort))
    return sha256(b"fedss/v1/cohort" + study_hash + b"".join(members)).digest()


def fingerprint(study_hash: bytes, cohort: Cohort) -> str:
    """160 bits of the cohort's hash, in groups that can be read out by phone."""
    letters = b32encode(cohort_hash(study_hash, cohort)[:20]).decode()
    return "-".join(letters[start : start + 4] for start in range(0, len(letters), 4))


class Masks:
    """One site's masks. Of a pair, the site whose name sorts first adds; the other subtracts.

    They are bound to the study, its first cohort and who was dropped. Those three fix h, so the
    masks of two sites cancel only if both have worked out the same share of the noise.
    """

    def __init__(
        self,
        study_hash: bytes,
        cohort: Cohort,
        site: str,
        private_key: bytes,
        dropped: Collection[str] = (),
    ) -> None:
        self._context = b"fedss/v1/mask" + study_hash + cohort_hash(study_hash, cohort)
        if dropped:
            self._context += sha256(_names_hash(*dropped)).digest()
        # Two spellings of one X25519 key give one secret. Without the pair's names, a site that
        # copied another's key would make a third site's two masks cancel each other.
        self._pairs = [
            (site < name, shared_secret(private_key, key), _names_hash(site, name))
            for name, key in cohort.items()
            if name != site and name not in dropped
        ]

    def apply(self, round_number: int, query_hash: bytes, sums: Integers) -> bytes:
        """The sums and a check word of zero, masked modulo 2^64."""
        words = np.append(sums, 0).astype(WORD)
        context = self._context + round_number.to_bytes(4, "big") + query_hash
        for adds, secret, names in self._pairs:
            mask = _stream(secret, context + names, len(words))
            words = words + mask if adds else words - mask
        return words.astype(WORD).tobytes()


def _names_hash(*names: str) -> bytes:
    return b"".join(sha256(name.encode()).digest() for name in sorted(names))


def _stream(secret: bytes, context: bytes, count: int) -> Words:
    key = HKDF(SHA256(), 32, salt=None, info=context).derive(secret)
    # Each key masks one message, so the nonce can be zero.
    cipher = Cipher(ChaCha20(key, bytes(16)), mode=None).encryptor()
    return np.frombuffer(cipher.update(bytes(8 * count)), WORD)
