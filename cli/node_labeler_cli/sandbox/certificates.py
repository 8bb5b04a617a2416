"""A throwaway certificate authority."""

import ipaddress
import ssl
import tempfile
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


@dataclass(frozen=True)
class KeyPair:
    certificate: str
    key: str

    @property
    def pem(self) -> str:
        return self.certificate + self.key

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(self.pem)
            file.flush()
            context.load_cert_chain(file.name)
        return context


class Authority:
    def __init__(self, *, key_identifiers: bool = True) -> None:
        """Without `key_identifiers`, it issues certificates as older EKS clusters did."""
        self._key_identifiers = key_identifiers
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"sandbox-{uuid.uuid4()}")
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.certificate = self._sign(self._name, self._key, x509.BasicConstraints(True, None), usage)

    def server(self, address: str = "127.0.0.1") -> KeyPair:
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
        return self._issue(_name("server"), names)

    def client(self, user: str, group: str, expires: datetime | None = None) -> KeyPair:
        return self._issue(_name(user, group), expires=expires)

    def _issue(
        self, subject: x509.Name, *extensions: x509.ExtensionType, expires: datetime | None = None
    ) -> KeyPair:
        key = ec.generate_private_key(ec.SECP256R1())
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return KeyPair(self._sign(subject, key, *extensions, expires=expires), pem.decode())

    def _sign(
        self,
        subject: x509.Name,
        key: ec.EllipticCurvePrivateKey,
        *extensions: x509.ExtensionType,
        expires: datetime | None = None,
    ) -> str:
        now, day = datetime.now(UTC), timedelta(days=1)
        expires = expires or now + 30 * day
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - day, expires
        )
        if self._key_identifiers:
            extensions += (
                x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
            )
        for extension in extensions:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def _name(common: str, organisation: str | None = None) -> x509.Name:
    parts = {NameOID.COMMON_NAME: common, NameOID.ORGANIZATION_NAME: organisation}
    return x509.Name([x509.NameAttribute(oid, value) for oid, value in parts.items() if value])
