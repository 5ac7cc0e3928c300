// What a feed has made in the database, and so may change and drop.
//
// Its publication says so in a comment, which also warns other feeds off it and its slot. A slot can have no comment,
// so the feed's notes list those, after the id that the comment holds.
#pragma once

#include <string>
#include <vector>

#include "connectors/cdc/postgres/tables.h"

namespace tablecast::connect::postgres {

class Belongings {
 public:
  Belongings(FeedClient& client, const std::string& notes);

  bool has_slot(const std::string& name) const;
  bool has_publication(const std::string& name) const;
  // Throws `invalid` if another feed made the publication, or made one for the slot.
  void check_not_anothers(const FeedOptions& options) const;

  // Call before creating it.
  void add_slot(const std::string& name, ChangeSink& sink);
  // Creates the publication, or makes it list exactly these tables.
  void publish(const FeedOptions& options, const Tables& tables, ChangeSink& sink);
  // Drops what the options no longer name.
  void keep_only(const FeedOptions& options, ChangeSink& sink);
  // Gives the notes that remain.
  std::string drop_here();
  // Also warns of what is elsewhere.
  void drop_all();

 private:
  struct Publication {
    std::string name;
    std::string slot;
    std::string feed;
  };

  std::string notes() const;
  void drop_others(const FeedOptions& options);

  FeedClient& client_;
  std::string database_;
  std::string id_;
  std::vector<std::string> slots_;
  std::vector<std::string> slots_elsewhere_;  // "<database>/<name>", made under an earlier connection.
  std::vector<Publication> publications_;     // Of all feeds.
};

// Those that drop the slots which `notes` have in other databases than this. Empty if there are none.
std::string statements_elsewhere(std::string_view notes, std::string_view database);

}  // namespace tablecast::connect::postgres
