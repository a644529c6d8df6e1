// Adds one to every channel of an image, with a block for each pixel.
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kChannels = 4;

__global__ void brighten(int* image) {
  int pixel = blockIdx.z;
  image[pixel * kChannels + threadIdx.x] += 1;
}

static void require(cudaError_t status, const char* what) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "%s failed: %s\n", what, cudaGetErrorString(status));
    std::exit(1);
  }
}

int main() {
  const int pixels = 512 * 512;
  std::vector<int> host(pixels * kChannels);
  const size_t bytes = host.size() * sizeof(int);

  int* image;
  require(cudaMalloc(&image, bytes), "allocation");
  require(cudaMemset(image, 0, bytes), "clearing");
  brighten<<<dim3(1, 1, pixels), kChannels>>>(image);
  require(cudaGetLastError(), "launch of brighten");
  require(cudaMemcpy(host.data(), image, bytes, cudaMemcpyDeviceToHost), "copy");

  for (int value : host) {
    if (value != 1) {
      std::fprintf(stderr, "error: a channel holds %d\n", value);
      return 1;
    }
  }
  std::printf("%d pixels brightened\n", pixels);
}
