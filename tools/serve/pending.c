/* Stands in for parts that are not in the tree yet. */
#include "serve/http.h"

__attribute__((weak)) bool api_route(UNUSED const struct service *service,
                                     UNUSED const struct http_request *request,
                                     UNUSED struct http_reply *reply)
{
    return false;
}

__attribute__((weak)) bool site_route(UNUSED const struct http_request *request,
                                      UNUSED struct http_reply *reply)
{
    return false;
}
