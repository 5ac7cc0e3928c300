// Every fixed bound. docs/limits.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tablecast::limits {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

// Requests
constexpr std::size_t request_bytes = 128 * mebibyte;
constexpr int json_depth = 100;
constexpr std::size_t open_requests = 512;
constexpr int connection_check_seconds = 30;
constexpr std::size_t definition_file_bytes = mebibyte;

// The command line
constexpr std::size_t yaml_alias_bytes = 16 * mebibyte;
constexpr std::size_t connection_fields = 200;
constexpr std::size_t code_entries = 50'000;
constexpr int server_change_seconds = 60;

// Functions
constexpr std::size_t code_bytes = 64 * mebibyte;
constexpr std::size_t code_files = 5'000;
constexpr std::size_t slots = 1'000;
constexpr std::int64_t selected_versions = 10'000;
constexpr std::int64_t retries = 100;
constexpr std::size_t context_bytes = mebibyte;
constexpr int import_seconds = 60;

// Runs
constexpr std::size_t log_bytes_per_attempt = mebibyte;
constexpr std::size_t warnings_per_run = 100;
constexpr std::size_t warning_bytes = 2'000;
constexpr std::size_t worker_message_bytes = 256 * mebibyte;
constexpr int interruptions = 20;
constexpr int moving_plans_per_source = 3;
constexpr int unfinished_runs_per_source = 16;

// Tables
constexpr int column_nesting = 16;
constexpr std::size_t columns = 10'000;
constexpr std::size_t row_hash_bytes = 64 * mebibyte;
constexpr std::int64_t sample_rows = 1'000;

// SQL
constexpr std::size_t sql_bytes = mebibyte / 4;
constexpr int sql_depth = 1'000;
constexpr int sql_range_items = 1'000'000;
constexpr std::size_t open_queries = 32;
constexpr std::size_t warm_sql_databases = 4;

// Files
constexpr std::size_t files_in_slot = 100'000;
constexpr std::size_t file_row_bytes = 64 * mebibyte;
constexpr std::size_t cells_in_row = 16'384;
constexpr std::size_t json_cells_in_block = 1 << 25;
constexpr std::int64_t freely_unpacked_bytes = 64 * mebibyte;
constexpr std::int64_t unpacking_ratio = 500;
constexpr std::size_t file_reading_threads = 8;
constexpr std::size_t workbook_text_bytes = 256 * mebibyte;
constexpr std::size_t xml_text_bytes = 16 * mebibyte;
constexpr int xml_depth = 100;

// Streams
constexpr std::int64_t stream_batch_bytes = 256 * mebibyte;
constexpr std::size_t waiting_batches = 2;
constexpr std::int64_t deleted_rows_per_version = 500'000;

// Datasets
constexpr std::size_t dataset_schemas = 200;
constexpr std::size_t schema_properties = 200;
constexpr std::size_t subscription_rules = 1'000;
constexpr std::size_t data_request_bytes = 16 * mebibyte;
constexpr std::size_t object_bytes = 4 * mebibyte;
constexpr std::size_t object_id_bytes = 255;
constexpr std::size_t batch_actions = 1'000;
constexpr std::int64_t page_objects = 1'000;
constexpr std::size_t page_bytes = 32 * mebibyte;
constexpr std::size_t filter_bytes = 65'536;
constexpr int filter_depth = 64;
constexpr std::size_t graphql_bytes = mebibyte / 4;
constexpr int graphql_depth = 32;
constexpr std::size_t graphql_fields = 10'000;
constexpr std::size_t transaction_actions = 100;
constexpr std::size_t waiting_transactions = 100;

// Topics
constexpr std::int64_t page_events = 1'000;
constexpr std::size_t topic_listeners = 256;
constexpr int long_poll_seconds = 60;

// Outgoing HTTP
constexpr long http_connect_seconds = 10;
constexpr long http_silence_seconds = 60;
constexpr std::size_t reply_bytes = 16 * mebibyte;
constexpr int s3_request_tries = 3;

// Connectors
constexpr int database_connect_seconds = 10;
constexpr int database_lock_seconds = 30;
constexpr int database_silence_seconds = 120;

}  // namespace tablecast::limits
