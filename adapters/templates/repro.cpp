// $case
//
// Exits with 0 if libtorch's answer is within bounds. repro.py also compares types, signs of zeros and reruns.
//
//   T=$$(python -c 'import os, torch; print(os.path.dirname(torch.__file__))')
//   INCLUDES="-I$$T/include -I$$T/include/torch/csrc/api/include"
//   c++ -std=c++20 repro.cpp -o repro $$INCLUDES -L$$T/lib -Wl,-rpath,$$T/lib -ltorch -ltorch_cpu -lc10
#include <cmath>
#include <iostream>
$layouts
template <typename T>
Tensor tensor(const std::vector<T>& values, const std::vector<int64_t>& shape) {
  return torch::tensor(values, c10::CppTypeToScalarType<T>::value).reshape(shape);
}

struct Bounds {
  Tensor low, high, open;  // any value may stand where `open` is not 0

  bool hold(const Tensor& result) const {
    const Tensor got = (result.is_complex() ? torch::view_as_real(result) : result).to(low.scalar_type());
    if (got.sizes() != low.sizes()) return false;
    return (((low <= got) & (got <= high)) | (low.isnan() & got.isnan()) | (open != 0)).all().item<bool>();
  }
};

std::vector<Tensor> run() {
$body
}

int main() {
  // One entry for each reading that libtorch may take; an empty one accepts anything.
  const std::vector<std::vector<Bounds>> accepted = {
$accepted
  };
  const bool may_refuse = $may_refuse;
  std::vector<Tensor> results;
  try {
    results = run();
  } catch (const c10::Error& error) {
    std::cout << (may_refuse ? "OK" : "FAULT") << ": it threw " << error.what_without_backtrace() << "\n";
    return !may_refuse;
  }
  for (const std::vector<Bounds>& expected : accepted) {
    size_t right = 0;
    while (right < expected.size() && expected[right].hold(results[right])) ++right;
    if (right == expected.size()) {
      std::cout << "OK: libtorch's answer is right\n";
      return 0;
    }
  }
  std::cout << (accepted.empty() ? "FAULT: it returned a result for an invalid case\n" : "FAULT: a wrong result\n");
  for (size_t i = 0; i < results.size(); ++i) {
    if (!accepted.empty()) std::cout << "expected from\n" << accepted[0][i].low << "\nto\n" << accepted[0][i].high;
    std::cout << "\ngot\n" << results[i] << "\n";
  }
  return 1;
}
