#pragma once

#include <memory>
#include <string>

#include "common/status.h"

struct x509_st;
struct evp_pkey_st;

namespace graphmill::worker {

// What one end of mutual TLS needs, as PEM. The files have the names that they have in a Kubernetes secret.
struct Certificates {
  static constexpr char kAuthorityFile[] = "ca.crt";
  static constexpr char kCertificateFile[] = "tls.crt";
  static constexpr char kKeyFile[] = "tls.key";

  // Refuses, with the reason, what would only make every handshake fail. A task gives the `host` that others dial.
  static StatusOr<Certificates> Read(const std::string& folder, const std::string& host = "");

  std::string authority;
  std::string certificate;
  std::string key;
};

// A certificate and the private key that belongs to it, as OpenSSL's X509 and EVP_PKEY.
struct Identity {
  static StatusOr<Identity> Parse(const std::string& certificate_pem, const std::string& key_pem);

  std::shared_ptr<x509_st> certificate;
  std::shared_ptr<evp_pkey_st> key;
};

}  // namespace graphmill::worker
