// The little that Triton needs of torch's C++ side, on the real SYCL runtime.
// Each function gives -1 after an exception, whose message `last_text` then holds.
#include <sstream>
#include <sycl/sycl.hpp>

static std::string text;

template <typename Work> static long guarded(Work work) {
    try {
        return work();
    } catch (const std::exception &error) {
        text = error.what();
        return -1;
    }
}

static std::vector<sycl::device> gpus() {
    std::vector<sycl::device> found;
    for (auto &platform : sycl::platform::get_platforms())
        if (platform.get_backend() == sycl::backend::ext_oneapi_level_zero)
            for (auto &device : platform.get_devices(sycl::info::device_type::gpu))
                found.push_back(device);
    return found;
}

// It is never freed: the runtime may be gone by then.
static sycl::queue &queue() {
    static auto *only = [] {
        auto gpu = gpus().at(0);
        auto context = gpu.get_platform().ext_oneapi_get_default_context();
        return new sycl::queue(context, gpu, sycl::property::queue::in_order());
    }();
    return *only;
}

// As a Python literal.
static std::string description(const sycl::device &gpu) {
    using namespace sycl::info;
    std::ostringstream out;
    out << "{'name': '" << gpu.get_info<device::name>() << "', 'driver_version': '"
        << gpu.get_info<device::driver_version>() << "', 'max_work_group_size': "
        << gpu.get_info<device::max_work_group_size>() << ", 'has_fp64': "
        << gpu.has(sycl::aspect::fp64) << ", 'architecture': 0, 'sub_group_sizes': [";
    for (auto size : gpu.get_info<device::sub_group_sizes>()) out << size << ", ";
    return out.str() + "]}";
}

extern "C" {
const char *last_text() { return text.c_str(); }
long count_devices() { return guarded([] { return (long)gpus().size(); }); }
long describe() { return guarded([] { return text = description(gpus().at(0)), 0L; }); }
long queue_address() { return guarded([] { return (long)&queue(); }); }
long synchronize() { return guarded([] { return queue().wait_and_throw(), 0L; }); }
long allocate(long size) {
    return guarded([=] { return (long)sycl::malloc_device(size, queue()); });
}
}
