#include "cli/certs.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "cli/files.h"
#include "common/file.h"
#include "worker/certificates.h"
#include "worker/sockets.h"

namespace graphmill::cli {
namespace {

using worker::Certificates;
using worker::Identity;

constexpr char kAuthorityKeyFile[] = "ca.key";
constexpr int kAuthorityDays = 3650;
constexpr int kSecondsOfClockSkew = 24 * 3600;
constexpr int kSerialBits = 127;
constexpr mode_t kSecret = 0600;
constexpr mode_t kPublic = 0644;

using Extensions = std::vector<std::pair<int, std::string>>;  // In the notation of x509v3_config(5).

// A new key, with a certificate that `issuer` has signed or, without one, the key itself.
StatusOr<Identity> Issue(const std::string& name, int days, Extensions extensions, const Identity* issuer) {
  const Identity made = {{X509_new(), X509_free}, {EVP_EC_gen("P-256"), EVP_PKEY_free}};
  const Identity& signer = issuer != nullptr ? *issuer : made;
  X509* const certificate = made.certificate.get();
  const std::shared_ptr<BIGNUM> serial(BN_new(), BN_free);
  bool ok = made.key != nullptr && X509_set_version(certificate, X509_VERSION_3) &&
            BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ANY, BN_RAND_BOTTOM_ANY) &&
            BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) &&
            X509_gmtime_adj(X509_getm_notBefore(certificate), -kSecondsOfClockSkew) &&
            X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr) &&
            X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                       reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) &&
            X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) &&
            X509_set_pubkey(certificate, made.key.get());
  X509V3_CTX context;
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  extensions.insert(extensions.end(), {{NID_subject_key_identifier, "hash"}, {NID_authority_key_identifier, "keyid"}});
  for (const auto& [id, value] : extensions) {
    const std::shared_ptr<X509_EXTENSION> extension(X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str()),
                                                    X509_EXTENSION_free);
    ok = ok && extension != nullptr && X509_add_ext(certificate, extension.get(), -1);
  }
  if (ok && X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0) return made;
  return Internal("Cannot make a certificate: ", ERR_error_string(ERR_get_error(), nullptr));
}

// `write` prints to a BIO. The file must be new, so that it has this mode from the start and is no link to another.
template <class Write>
Status Create(const std::string& path, mode_t mode, Write write) {
  const std::shared_ptr<BIO> text(BIO_new(BIO_s_mem()), BIO_free);
  if (write(text.get()) != 1) return Internal("Cannot put ", path, " into PEM form");
  FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file.valid()) return absl::ErrnoToStatus(errno, Cat("Cannot write ", path));
  char* bytes = nullptr;
  const size_t size = BIO_get_mem_data(text.get(), &bytes);
  return File(std::move(file), path).Write({bytes, size});
}

Status SaveCertificate(const Identity& identity, const std::string& path) {
  return Create(path, kPublic, [&](BIO* text) { return PEM_write_bio_X509(text, identity.certificate.get()); });
}

Status SaveKey(const Identity& identity, const std::string& path) {
  return Create(path, kSecret, [&](BIO* text) {
    return PEM_write_bio_PrivateKey(text, identity.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

Status MakeFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return OkStatus();
  return absl::ErrnoToStatus(errno, Cat("Cannot make ", path));
}

StatusOr<Identity> FindOrMakeAuthority(const std::string& folder) {
  const std::string certificate = Cat(folder, "/", Certificates::kAuthorityFile);
  const std::string key = Cat(folder, "/", kAuthorityKeyFile);
  if (std::filesystem::exists(certificate) || std::filesystem::exists(key)) {
    GM_ASSIGN_OR_RETURN(const std::string certificate_pem, ReadFile(certificate));
    GM_ASSIGN_OR_RETURN(const std::string key_pem, ReadFile(key));
    GM_ASSIGN_OR_RETURN(Identity found,
                        From(Cat("The authority in ", folder), Identity::Parse(certificate_pem, key_pem)));
    GM_RETURN_IF_ERROR(Print(Cat("Kept the authority in ", folder, ", so what it issued before stays valid.\n")));
    return found;
  }
  const Extensions signs = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                            {NID_key_usage, "critical,keyCertSign"}};
  GM_ASSIGN_OR_RETURN(Identity made, Issue("graphmill authority", kAuthorityDays, signs, nullptr));
  GM_RETURN_IF_ERROR(MakeFolder(folder));
  GM_RETURN_IF_ERROR(SaveKey(made, key));
  GM_RETURN_IF_ERROR(SaveCertificate(made, certificate));
  GM_RETURN_IF_ERROR(Print(Cat("Made an authority. Keep ", key, " to yourself: no task or client needs it.\n")));
  return made;
}

// Fills the folder that Certificates::Read() takes.
Status IssueFor(const std::string& role, Extensions extensions, const Identity& authority,
                const CertsOptions& options) {
  extensions.insert(extensions.end(),
                    {{NID_basic_constraints, "critical,CA:FALSE"}, {NID_key_usage, "critical,digitalSignature"}});
  GM_ASSIGN_OR_RETURN(const Identity made, Issue("graphmill " + role, options.days, extensions, &authority));
  GM_RETURN_IF_ERROR(MakeFolder(Cat(options.folder, "/", role)));
  const auto cleared = [&](const char* file) {
    std::string path = Cat(options.folder, "/", role, "/", file);
    unlink(path.c_str());
    return path;
  };
  GM_RETURN_IF_ERROR(SaveKey(made, cleared(Certificates::kKeyFile)));
  GM_RETURN_IF_ERROR(SaveCertificate(made, cleared(Certificates::kCertificateFile)));
  return SaveCertificate(authority, cleared(Certificates::kAuthorityFile));
}

// The host as an alternative name of a certificate.
StatusOr<std::string> NameFor(const std::string& host) {
  in6_addr parsed{};
  if (inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1) {
    return "IP:" + host;
  }
  const std::string name = host.substr(host.starts_with("*.") ? 2 : 0);
  if (!name.starts_with('[') && CheckAddress(name + ":1").ok()) return "DNS:" + host;
  return InvalidArgument("'", host, "' is neither a host name nor an IP address");
}

}  // namespace

Status MakeCerts(const CertsOptions& options) {
  std::set<std::string> hosts(options.hosts.begin(), options.hosts.end());
  for (const auto& [task, address] : options.cluster.value_or(ClusterSpec())) hosts.insert(worker::HostOf(address));
  if (hosts.empty()) return InvalidArgument("Name the tasks' hosts, with --cluster or --host");
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    GM_ASSIGN_OR_RETURN(names.emplace_back(), NameFor(host));
  }
  GM_ASSIGN_OR_RETURN(const Identity authority, FindOrMakeAuthority(options.folder));
  GM_RETURN_IF_ERROR(IssueFor("task",
                              {{NID_ext_key_usage, "serverAuth,clientAuth"}, {NID_subject_alt_name, Join(names, ",")}},
                              authority, options));
  GM_RETURN_IF_ERROR(IssueFor("client", {{NID_ext_key_usage, "clientAuth"}}, authority, options));
  return Print(Cat("Issued for ", options.days, " days:\n  ", options.folder, "/task    for `serve --tls` on ",
                   Join(hosts, ", "), "\n  ", options.folder, "/client  for a client's --tls, or GRAPHMILL_TLS\n"));
}

}  // namespace graphmill::cli
