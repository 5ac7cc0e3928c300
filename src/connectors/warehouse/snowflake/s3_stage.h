// An external stage on S3. The SQL API cannot PUT a file, so files go straight to the bucket behind the stage.
#pragma once

#include <string>
#include <vector>

#include "db/snowflake/client.h"
#include "model/scan.h"
#include "net/aws/s3_client.h"

namespace tablecast::connect::snowflake {

class S3Stage {
 public:
  static std::vector<ConnectionField> fields();
  // Refuses bad fields, with no I/O.
  static void validate(const Connection& connection);

  // Asks Snowflake where the connection's stage is.
  S3Stage(const Session& session, Client& client);

  const std::string& url() const { return url_; }
  // Uploads the files into a folder, and copies their rows into `table`, which is quoted, by the columns' names.
  void load(const std::string& folder, const Scan& rows, const std::string& table) const;
  void remove(const std::string& folder) const;

 private:
  Client& client_;
  std::string name_;  // Quoted.
  std::string url_;
  std::string prefix_;  // Of the keys. Empty, or ends in "/".
  net::S3Client bucket_;
};

}  // namespace tablecast::connect::snowflake
