/* How lab-flood tells lab-freeze when to stop the tracer.
 *
 * The environment variable names an inherited socket. One byte on it asks for the stop, and is
 * answered once the tracer has stopped. A second byte lets the tracer go on.
 */
#pragma once

#define FREEZE_VARIABLE "LAB_FREEZE_FD"
