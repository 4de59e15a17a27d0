// A backend in C++ with one kernel, 1-D float32 max pooling. From the root of convform's source:
//
//   c++ -std=c++17 -Iadapters/guest examples/exec/max_pool.cpp -o max_pool
//   convform run --backend=exec:./max_pool --depth=smoke
#include <algorithm>
#include <cmath>

#include "wire.hpp"

const char* DESCRIPTION = R"({"version": "1.0", "declares": {
  "name": "example-max-pool",
  "operators": {"MaxPool": ["kernel", "strides", "dilations", "pads", "ceil_mode"]},
  "ranks": [1]
}})";

std::vector<float> max_pool(const std::vector<float>& x, int64_t size, const wire::Json& attributes) {
  const auto first = [&](const char* name) { return attributes[name].integers()[0]; };
  const std::vector<int64_t> y_shape = attributes["y_shape"].integers();
  const int64_t kernel = first("kernel"), stride = first("strides"), dilation = first("dilations");
  const int64_t begin = first("pads"), length = y_shape[2];
  std::vector<float> y(y_shape[0] * y_shape[1] * length, -INFINITY);
  for (size_t out = 0; out < y.size(); ++out)
    for (int64_t tap = 0; tap < kernel; ++tap) {
      const int64_t at = static_cast<int64_t>(out % length) * stride - begin + tap * dilation;
      if (at >= 0 && at < size) y[out] = std::max(y[out], x[out / length * size + at]);
    }
  return y;
}

int main() {
  wire::Channel channel;
  wire::Message request;
  if (channel.receive(request)) channel.send(DESCRIPTION);
  while (channel.receive(request)) {
    const wire::Json &input = request.header["inputs"]["x"], &calls = request.header["calls"];
    if (calls.items.size() > 1) {
      channel.send(wire::failure("unsupported", "it runs one call at a time"));
      continue;
    }
    const std::vector<int64_t> shape = input["shape"].integers();
    std::vector<float> x(shape[0] * shape[1] * shape[2]);
    std::copy_n(request.data(input), x.size() * sizeof(float), reinterpret_cast<char*>(x.data()));
    const wire::Json& attributes = calls.items[0]["attributes"];
    const std::vector<float> y = max_pool(x, shape[2], attributes);
    std::string body;
    const auto y_shape = attributes["y_shape"].integers();
    const std::string entry = wire::tensor(body, "float32", y_shape, y.data(), y.size() * sizeof(float));
    channel.send(R"({"results": [)" + entry + "]}", body);
  }
}
