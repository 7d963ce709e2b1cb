// The library that doctor compiles, links and loads.
#include <level_zero/ze_api.h>
extern "C"
#ifdef _WIN32
__declspec(dllexport)
#endif
int probe() { return zeInit(0); }
