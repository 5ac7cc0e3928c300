// OAuth tokens are requested through the REST client.
#pragma once

#include "net/http/rest_client.h"
