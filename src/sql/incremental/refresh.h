// Brings a SQL transformer's result, and the hidden tables of its stages, up to date with its inputs.
#pragma once

#include "sql/protocol.h"
#include "sql/worker/database.h"

namespace tablecast::sql {

// Gives no stages if a plain run is much cheaper, after a large change.
//
// `evaluation` is of the request's query and inputs. Throws `conflict`, with the reason, if the query or the change is
// one that it cannot follow. Any other error may be one that a plain run would not meet: this runs the query on
// mixtures of old and new rows.
Refreshed refresh(Evaluation& evaluation, const Refresh& request);

}  // namespace tablecast::sql
