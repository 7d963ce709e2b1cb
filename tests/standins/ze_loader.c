/* A stand-in loader with one driver and one device. STANDIN_LOADER makes it misbehave. */
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is(const char *mode) {
    const char *chosen = getenv("STANDIN_LOADER");
    return chosen && !strcmp(chosen, mode);
}

ze_result_t zeInit(ze_init_flags_t flags) {
    printf("a driver may print");
    if (is("crash")) *(volatile int *)0 = 0;
    if (is("small-bar")) {
        fprintf(stderr, "WARNING: Resizable BAR not detected for device 0000:03:00.0\n");
        return ZE_RESULT_ERROR_UNINITIALIZED;
    }
    if (is("hang")) sleep(100);
    return is("fail") ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *drivers) {
    *count = 1;
    if (drivers) drivers[0] = (ze_driver_handle_t)0x100000001;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t driver, ze_api_version_t *version) {
    *version = ZE_MAKE_VERSION(1, 13);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices) {
    *count = driver == (ze_driver_handle_t)0x100000001;
    if (devices) devices[0] = (ze_device_handle_t)0x200000002;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t *properties) {
    if (properties->stype != ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES) abort();
    properties->type = is("npu") ? ZE_DEVICE_TYPE_VPU : ZE_DEVICE_TYPE_GPU;
    strcpy(properties->name, "Stand-in Arc");
    return ZE_RESULT_SUCCESS;
}
