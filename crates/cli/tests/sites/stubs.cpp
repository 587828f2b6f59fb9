// Launches as nvcc writes them: a function with the kernel's name and line, which calls a stub.

#include "launch.h"

void __device_stub__Z4blurPf(float *) { LAUNCH(); }

void blur(float *image) { __device_stub__Z4blurPf(image); }

namespace net {
template <typename T> struct Layer {
    void forward(T *image) {
        blur(image); // 1 calls in net::Layer::forward
    }
};
}

int main() {
    set_up();
    net::Layer<float>().forward(nullptr);
    return clFinish(queue);
}
