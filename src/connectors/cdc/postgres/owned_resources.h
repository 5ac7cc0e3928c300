// The replication slots and publications that a feed has made, and so may change and drop. It leaves all others alone.
//
// A publication names its owner in a comment, which also warns other feeds off it and its slot. A slot can have no
// comment, so slots are listed in the feed's notes (the text that Tablecast stores for it), after the id that the
// comment holds.
#pragma once

#include <string>
#include <vector>

#include "connectors/cdc/postgres/tables.h"

namespace tablecast::connect::postgres {

class OwnedResources {
 public:
  OwnedResources(FeedClient& client, const std::string& notes);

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
  // Drops all that is in this database, and gives the notes that remain.
  std::string drop_here();
  // The same, and warns of slots that are left in other databases.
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

// The statements that drop the slots which `notes` have in other databases than this. Empty if there are none.
std::string statements_elsewhere(std::string_view notes, std::string_view database);

}  // namespace tablecast::connect::postgres
