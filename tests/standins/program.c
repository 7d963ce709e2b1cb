/* A user's program that links the loader. */
#include <level_zero/ze_api.h>
#include <stdio.h>

int main(void) {
    printf(" zeInit %x\n", zeInit(0));
    return 0;
}
