#include "worker/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/file.h"

namespace graphmill::worker {
namespace {

std::shared_ptr<BIO> Reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

std::shared_ptr<STACK_OF(X509)> ParseAll(const std::string& pem) {
  std::shared_ptr<STACK_OF(X509)> all(sk_X509_new_null(), [](auto* stack) { sk_X509_pop_free(stack, X509_free); });
  const std::shared_ptr<BIO> reader = Reader(pem);
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr)) sk_X509_push(all.get(), next);
  return all;
}

Status Check(const Certificates& files, const std::string& host) {
  GM_ASSIGN_OR_RETURN(const Identity own, Identity::Parse(files.certificate, files.key));
  const auto authorities = ParseAll(files.authority);
  const auto intermediates = ParseAll(files.certificate);
  const std::shared_ptr<X509_STORE_CTX> context(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  X509_STORE_CTX_init(context.get(), nullptr, own.certificate.get(), intermediates.get());
  X509_STORE_CTX_set0_trusted_stack(context.get(), authorities.get());
  if (X509_verify_cert(context.get()) != 1) {
    return InvalidArgument(Certificates::kAuthorityFile, " does not vouch for ", Certificates::kCertificateFile, ": ",
                           X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get())));
  }
  if (host.empty() || X509_check_ip_asc(own.certificate.get(), host.c_str(), 0) == 1 ||
      X509_check_host(own.certificate.get(), host.data(), host.size(), 0, nullptr) == 1) {
    return OkStatus();
  }
  return InvalidArgument(Certificates::kCertificateFile, " does not name this task's host, ", host);
}

}  // namespace

StatusOr<Identity> Identity::Parse(const std::string& certificate_pem, const std::string& key_pem) {
  char no_password[] = "";  // Or OpenSSL would ask at the terminal.
  Identity identity = {{PEM_read_bio_X509(Reader(certificate_pem).get(), nullptr, nullptr, no_password), X509_free},
                       {PEM_read_bio_PrivateKey(Reader(key_pem).get(), nullptr, nullptr, no_password), EVP_PKEY_free}};
  if (identity.certificate == nullptr) return InvalidArgument("the certificate is not in PEM form");
  if (identity.key == nullptr) return InvalidArgument("the key is not in PEM form, or has a password");
  if (X509_check_private_key(identity.certificate.get(), identity.key.get()) != 1) {
    return InvalidArgument("the key does not belong to the certificate");
  }
  return identity;
}

StatusOr<Certificates> Certificates::Read(const std::string& folder, const std::string& host) {
  const auto read = [&](const char* name) -> StatusOr<std::string> {
    GM_ASSIGN_OR_RETURN(const File file, File::Open(Cat(folder, "/", name), O_RDONLY));
    return file.ReadToEnd();
  };
  Certificates files;
  GM_ASSIGN_OR_RETURN(files.authority, read(kAuthorityFile));
  GM_ASSIGN_OR_RETURN(files.certificate, read(kCertificateFile));
  GM_ASSIGN_OR_RETURN(files.key, read(kKeyFile));
  if (const Status sound = Check(files, host); !sound.ok()) return Prefixed(Cat("In ", folder), sound);
  return files;
}

}  // namespace graphmill::worker
