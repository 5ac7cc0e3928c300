#include "cli/commands/all.h"

namespace tablecast::cli {

std::vector<Group> all_commands() {
  return {run_command(),         apply_command(),        init_command(),      server_commands(), project_commands(),
          collection_commands(), connection_commands(),  function_commands(), table_commands(),  sql_command(),
          plan_commands(),       transaction_commands(), dataset_commands(),  topic_commands(),  auth_commands(),
          login_command(),       logout_command(),       user_commands(),     token_commands(),  audit_command(),
          ui_command(),          completion_command()};
}

}  // namespace tablecast::cli
