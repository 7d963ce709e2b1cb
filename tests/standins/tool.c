/* A stand-in for vswhere.exe and cl.exe. It adds its command line to OWN_PATH.log, and prints
   OWN_PATH.out if there is one. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

static FILE *beside(const wchar_t *suffix, const wchar_t *mode) {
    wchar_t path[1100];
    GetModuleFileNameW(NULL, path, 1024);
    return _wfopen(wcscat(path, suffix), mode);
}

int main(void) {
    FILE *log = beside(L".log", L"ab"), *out = beside(L".out", L"rb");
    fprintf(log, "%s\n", GetCommandLineA());
    _setmode(1, _O_BINARY);
    for (int c; out && (c = fgetc(out)) != EOF;) putchar(c);
    return beside(L".fail", L"rb") ? 2 : 0;
}
