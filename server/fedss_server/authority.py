"""The aggregator's own certificate authority, which invites pin."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from fedss.study.invites import SERVER_NAME

# The pinned key is the identity, so no clock may void it. The end is RFC 5280's "never".
VALID_FROM = datetime(1950, 1, 1, tzinfo=UTC)
VALID_UNTIL = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


@dataclass(frozen=True)
class Identity:
    """In PEM. The authority's own key signs one certificate and is then forgotten."""

    authority: str
    certificate: str
    key: str = field(repr=False)

    def validity(self) -> tuple[datetime, datetime]:
        """Release 0.1.0 gave ten years, counted by the clock of the first `serve`."""
        from cryptography import x509

        authority = x509.load_pem_x509_certificate(self.authority.encode())
        return authority.not_valid_before_utc, authority.not_valid_after_utc


def new_identity() -> Identity:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    # P-256, since gRPC's TLS does not accept Ed25519 certificates.
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    pem = serialization.Encoding.PEM

    def name(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    def signed(subject: str, own: ec.EllipticCurvePrivateKey, role: x509.ExtensionType) -> str:
        builder = (
            x509.CertificateBuilder()
            .subject_name(name(subject))
            .issuer_name(name("fedss authority"))
            .public_key(own.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(VALID_FROM)
            .not_valid_after(VALID_UNTIL)
            .add_extension(role, critical=own is signer)
        )
        return builder.sign(signer, hashes.SHA256()).public_bytes(pem).decode()

    return Identity(
        signed("fedss authority", signer, x509.BasicConstraints(ca=True, path_length=0)),
        signed(SERVER_NAME, key, x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)])),
        key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode(),
    )
