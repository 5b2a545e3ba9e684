"""Writes keys of each kind, and prints tokens that PyJWT signed with them, good and bad."""

import base64
import hashlib
import hmac
import json
import time
from pathlib import Path

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import ECAlgorithm, RSAAlgorithm

SECRET = "s" * 64
NOW = int(time.time())


def pem(name, key):
    text = key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    Path(name).write_bytes(text)
    return text


def claims(**changes):
    good = {"iss": "us", "aud": "mayfly", "sub": "ann", "exp": NOW + 3600, "role": "user"}
    return {key: value for key, value in (good | changes).items() if value is not None}


def signed(**changes):
    return jwt.encode(claims(**changes), SECRET, "HS256")


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def by_hand(header, secret):
    """PyJWT rightly refuses to make these."""
    text = ".".join(encoded(json.dumps(part).encode()) for part in (header, claims()))
    return f"{text}.{encoded(hmac.digest(secret, text.encode(), hashlib.sha256))}"


rsa_key, other_rsa = (rsa.generate_private_key(65537, 2048) for _ in range(2))
ec_key = ec.generate_private_key(ec.SECP256R1())
p384 = ec.generate_private_key(ec.SECP384R1())
rsa_pem = pem("rsa.pem", rsa_key)
pem("ec.pem", ec_key)
pem("p384.pem", p384)
pem("small.pem", rsa.generate_private_key(65537, 1024))
Path("secret").write_text(SECRET + "\r\n")
keys = [
    RSAAlgorithm.to_jwk(other_rsa.public_key(), as_dict=True) | {"kid": "enc", "use": "enc"},
    ECAlgorithm.to_jwk(p384.public_key(), as_dict=True),
    RSAAlgorithm.to_jwk(rsa_key.public_key(), as_dict=True) | {"kid": "r", "alg": "RS256"},
    ECAlgorithm.to_jwk(ec_key.public_key(), as_dict=True) | {"kid": "e"},
]
Path("jwks.json").write_text(json.dumps({"keys": keys}))
Path("jwk.json").write_text(json.dumps(keys[-1]))

head, _, signature = signed().split(".")
tokens = {
    "hs256": signed(),
    "rs256": jwt.encode(claims(), rsa_key, "RS256", {"kid": "r"}),
    "es256": jwt.encode(claims(), ec_key, "ES256"),
    "lists": signed(aud=["other", "mayfly"], role=None, realm={"roles": ["x", "user"]}),
    "none": jwt.encode(claims(), None, "none"),
    "none_signed": by_hand({"alg": "none"}, SECRET.encode()),
    "confused": by_hand({"alg": "HS256", "kid": "r"}, rsa_pem),
    "critical": by_hand({"alg": "HS256", "crit": ["x"], "x": 1}, SECRET.encode()),
    "hs512": jwt.encode(claims(), SECRET, "HS512"),
    "ps256": jwt.encode(claims(), rsa_key, "PS256"),
    "other_rsa": jwt.encode(claims(), other_rsa, "RS256"),
    "other_kid": jwt.encode(claims(), rsa_key, "RS256", {"kid": "e"}),
    "other_secret": jwt.encode(claims(), "t" * 64, "HS256"),
    "tampered": f"{head}.{signed(role='admin').split('.')[1]}.{signature}",
    "unsigned": signed().rsplit(".", 1)[0] + ".",
    "expired": signed(exp=NOW - 1),
    "endless": signed(exp=None),
    "text_expiry": signed(exp="9999999999"),
    "early": signed(nbf=NOW + 3000),
    "issuer": signed(iss="us\0them"),
    "no_issuer": signed(iss=None),
    "audience": signed(aud=["other"]),
    "no_audience": signed(aud=None),
    "no_subject": signed(sub=None),
}
print(json.dumps(tokens))
