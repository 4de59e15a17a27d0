#include <torch/csrc/autograd/autograd.h>
#include <torch/nn/functional/conv.h>
#include <torch/nn/functional/fold.h>
#include <torch/nn/functional/padding.h>
#include <torch/nn/functional/pooling.h>
#include <torch/nn/modules/conv.h>

namespace F = torch::nn::functional;
using torch::Tensor;

// The same values, laid out otherwise in memory. Gaps hold other elements, so that a stray read shows.
inline Tensor laid_out(const Tensor& x, const std::string& layout) {
  if (layout == "channels-last" && x.dim() > 2)
    return x.movedim(1, -1).clone(torch::MemoryFormat::Contiguous).movedim(-1, 1);
  if (layout == "strided" && x.dim() > 0) {
    const Tensor backwards = torch::arange(x.size(-1) - 1, -1, -1);
    return torch::stack({x, x.index_select(-1, backwards)}, -1).select(-1, 0);
  }
  if (layout == "offset" && x.numel())
    return torch::cat({x.flatten().slice(0, -1), x.flatten()}).slice(0, 1).view(x.sizes());
  return x.clone();
}

// Under another reading the output has another shape. Then dy repeats, or is cut short, as in numpy.resize.
inline Tensor fitted(const Tensor& dy, const Tensor& y) {
  if (dy.sizes() == y.sizes()) return dy;
  if (dy.numel() == 0) return torch::zeros_like(y);
  return dy.flatten().repeat({y.numel() / dy.numel() + 1}).slice(0, 0, y.numel()).view(y.sizes());
}
