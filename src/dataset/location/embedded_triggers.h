// The triggers that make direct SQL on the embedded location keep `version` and `updated`, guard its text, and capture
// changes.
//
// SQLite's triggers cannot alter a row on its way in. So one that must set the version runs a second UPDATE, lets that
// be captured, and then gives its entry the true row before: one change, not two.
//
// REPLACE removes a row without firing a trigger. So before an insert or a change of id, any row in the way is copied
// to `_tablecast_displaced`. The statement may yet be ignored, so the copy counts only for the triggers that fire after
// that same row.
#pragma once

#include "dataset/location/link.h"

struct sqlite3;

namespace tablecast::dataset {

void remove_embedded_triggers(Link& link);
void add_embedded_triggers(Link& link);
// These two are of the triggers that refuse text which is not UTF-8. Those are slow, and our own values are checked.
bool lacks_text_guards(connect::sql::SqlSession& database);
void skip_text_guards(sqlite3* connection);
bool has_users_triggers(connect::sql::SqlSession& database);

}  // namespace tablecast::dataset
