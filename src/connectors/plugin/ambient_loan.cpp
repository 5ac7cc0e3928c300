#include "connectors/plugin/ambient_loan.h"

#include <algorithm>

#include <unistd.h>

#include "base/text.h"
#include "net/http/ambient.h"

namespace tablecast::connect {
namespace {

std::vector<std::string>& withheld() {
  static std::vector<std::string> secrets;
  return secrets;
}

// As ".catalog.uri.", however the name's steps were spelled.
std::string words_of(std::string_view name) {
  std::string words = formatted(".{}.", to_lower(name));
  std::ranges::replace_if(words, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '.');
  return words;
}

// An Azure or Google token is good anywhere, so it may go only to the addresses that the settings allow.
void check_token_addresses(const Connection& connection) {
  net::check_ambient_use();
  const bool logs_in_with_token = std::ranges::any_of(connection.fields, [](const auto& field) {
    return words_of(field.first).contains(".auth.") && (field.second.text == "google" || field.second.text == "entra");
  });
  for (const auto& [name, value] : connection.fields) {
    const auto key = words_of(name);
    const bool is_of_aws =
        key.contains("aws") || key.contains("s3") || key.contains("glue") || connection.type.starts_with("awsglue:");
    const bool is_address = key.contains("endpoint") || key.contains("host") || key.contains(".storage.authority.");
    const bool is_of_login = logs_in_with_token && (key.contains(".uri.") || key.contains(".authority."));
    if ((is_address && !is_of_aws) || is_of_login) {
      at_place(formatted("'{}'", name), [&text = value.text] { net::check_ambient_use(text); });
    }
  }
}

bool is_secret_variable(std::string_view name) {
  if (name.ends_with("_FILE") || name.ends_with("_PATH") || name == "AZURE_TOKEN_CREDENTIALS") return false;
  return name.contains("SECRET") || name.contains("TOKEN") || name.contains("PASSWORD") || name.contains("KEY") ||
         name.contains("CONNECTION_STRING");
}

}  // namespace

void withhold_from_loans(std::vector<std::string> secrets) { withheld() = std::move(secrets); }

bool borrows_identity(const Connection& connection) { return connection.find("credentials") == "ambient"; }

Connection lent_variables(const Connection& connection) {
  Connection variables;
  if (!borrows_identity(connection)) return variables;
  check_token_addresses(connection);
  bool lacks_aws_secret = false;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto name = variable.substr(0, variable.find('='));
    if (name == variable || !(name.starts_with("AWS_") || name.starts_with("GOOGLE_") || name.starts_with("AZURE_")))
      continue;
    const auto text = variable.substr(name.size() + 1);
    if (!text.empty() && std::ranges::contains(withheld(), text)) {
      lacks_aws_secret |= name == "AWS_SECRET_ACCESS_KEY";
    } else {
      variables.fields[std::string(name)] = {std::string(text), !text.empty() && is_secret_variable(name)};
    }
  }
  // Given half of a key, a library fails where it would go on along its chain.
  if (lacks_aws_secret) {
    for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"}) variables.fields.erase(name);
  }
  return variables;
}

}  // namespace tablecast::connect
