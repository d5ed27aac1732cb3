#pragma once

#include <stdint.h>

/* A number, time or span that is not known. JFR spells a missing long the same way. */
#define UNKNOWN INT64_MIN
