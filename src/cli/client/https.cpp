// Requests over TLS. libcurl is loaded only for them, as linking it would slow the start of every command.
#include <array>
#include <memory>

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/error.h"
#include "cli/client/http.h"
#include "net/certificates.h"

namespace tablecast::cli {
namespace {

template <typename Function>
Function* load(const char* name) {
  static void* const library = ::dlopen("libcurl.so.4", RTLD_LAZY);
  void* function = library == nullptr ? nullptr : ::dlsym(library, name);
  if (function == nullptr) fail(Code::internal, "https needs libcurl.so.4, which this installation lacks");
  return reinterpret_cast<Function*>(function);
}

#define CURL_FUNCTION(name) load<decltype(::name)>(#name)

struct Transfer {
  CURL* handle;
  Reception reception;
  decltype(::curl_easy_getinfo)* get_info = CURL_FUNCTION(curl_easy_getinfo);

  void read_status() {
    long status = 0;
    get_info(handle, CURLINFO_RESPONSE_CODE, &status);
    reception.reply.status = static_cast<int>(status);
  }
};

std::size_t receive(const char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  transfer.read_status();
  return transfer.reception.take({bytes, size}) ? size : CURL_WRITEFUNC_ERROR;
}

auto header_list(const TcpServer& server) {
  curl_slist* list = nullptr;
  for (const auto& line : {"Authorization: Bearer " + server.token, std::string("Content-Type: application/json")}) {
    list = CURL_FUNCTION(curl_slist_append)(list, line.c_str());
  }
  return std::unique_ptr<curl_slist, void (*)(curl_slist*)>(list, CURL_FUNCTION(curl_slist_free_all));
}

}  // namespace

std::optional<HttpReply> send_over_tls(const TcpServer& server, const HttpRequest& request) {
  const auto headers = header_list(server);
  std::array<char, CURL_ERROR_SIZE> fault{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(CURL_FUNCTION(curl_easy_init)(),
                                                      CURL_FUNCTION(curl_easy_cleanup));
  Transfer transfer{handle.get(), {request}};
  const auto set = [&, set_option = CURL_FUNCTION(curl_easy_setopt)](CURLoption option, auto value) {
    if (set_option(handle.get(), option, value) != CURLE_OK) fail(Code::internal, "libcurl refused an option");
  };
  set(CURLOPT_URL, (server.url + request.target).c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method != "GET") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.json.size()));
    set(CURLOPT_POSTFIELDS, request.json.c_str());
  }
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_PROXY, "");
  set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  if (const char* trusted = server.authority.empty() ? net::certificate_bundle() : server.authority.c_str()) {
    set(CURLOPT_CAINFO, trusted);
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  set(CURLOPT_CONNECTTIMEOUT, Reception::connect_timeout.count());
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, Reception::reply_timeout.count());
  set(CURLOPT_ERRORBUFFER, fault.data());
  set(CURLOPT_WRITEFUNCTION, receive);
  set(CURLOPT_WRITEDATA, &transfer);

  const CURLcode result = CURL_FUNCTION(curl_easy_perform)(handle.get());
  if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    fail(Code::invalid, "Cannot trust {}: {}\nTo trust a private authority, give its certificate with --ca FILE",
         server.url, fault.data());
  }
  if (result == CURLE_SSL_CONNECT_ERROR) fail(Code::unavailable, "{} does not speak TLS: {}", server.url, fault.data());
  transfer.read_status();
  curl_header* paused = nullptr;
  transfer.reception.reply.is_server_paused =
      CURL_FUNCTION(curl_easy_header)(handle.get(), paused_header, 0, CURLH_HEADER, -1, &paused) == CURLHE_OK;
  long sent_bytes = 0;
  transfer.get_info(handle.get(), CURLINFO_REQUEST_SIZE, &sent_bytes);
  return transfer.reception.finish(sent_bytes > 0, result == CURLE_OK);
}

}  // namespace tablecast::cli
