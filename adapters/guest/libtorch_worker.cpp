// Runs calls of torch::nn::functional that arrive over convform's wire protocol.
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <torch/version.h>

#include <map>

#include "libtorch_layouts.hpp"
#include "wire.hpp"

using wire::Json;
using Tensors = std::map<std::string, Tensor>;
using Results = std::vector<Tensor>;

const std::map<std::string, torch::ScalarType> DTYPES = {
    {"float32", torch::kFloat}, {"float64", torch::kDouble}, {"float16", torch::kHalf}, {"bfloat16", torch::kBFloat16},
    {"int8", torch::kChar}, {"int16", torch::kShort}, {"int32", torch::kInt}, {"int64", torch::kLong},
    {"uint8", torch::kByte}, {"uint16", torch::kUInt16}, {"uint32", torch::kUInt32}, {"uint64", torch::kUInt64},
    {"bool", torch::kBool}, {"complex64", torch::kComplexFloat}, {"complex128", torch::kComplexDouble},
};

// A call's tensors, the arguments of its options' constructor, and the options to set.
struct Call {
  const Json& json;
  const Tensors& tensors;

  const std::string& function() const { return json["function"].text; }
  const Json& option(const char* name) const { return json["options"][name]; }
  const Json& argument(size_t position) const { return json["arguments"].items.at(position); }
  std::vector<int64_t> sizes(size_t position) const { return argument(position).integers(); }
  Tensor operand() const { return tensors.at(json["operand"].text); }
  Tensor bias() const { return json["bias"] ? tensors.at(json["bias"].text) : Tensor(); }
};

// An option that the call leaves out keeps libtorch's default.
#define SET(name, reader) \
  if (call.option(#name)) options.name(call.option(#name).reader())

// F::NAME1d, F::NAME2d or F::NAME3d, for the D in scope.
#define BY_RANK(name, suffix, ...)                                         \
  [&] {                                                                    \
    if constexpr (D == 1) return F::name##1d##suffix(__VA_ARGS__);         \
    else if constexpr (D == 2) return F::name##2d##suffix(__VA_ARGS__);    \
    else return F::name##3d##suffix(__VA_ARGS__);                          \
  }()

Results both(const std::tuple<Tensor, Tensor>& pair) { return {std::get<0>(pair), std::get<1>(pair)}; }

template <typename Mode>
Mode copying_mode(const std::string& name) {
  return name == "reflect" ? Mode(torch::kReflect) : name == "replicate" ? Mode(torch::kReplicate) : torch::kCircular;
}

template <size_t D, typename Options>
Options conv_options(Options options, const Call& call) {
  SET(stride, integers);
  SET(dilation, integers);
  SET(groups, integer);
  const Json& padding = call.option("padding");
  if (padding.text == "same") options.padding(torch::kSame);
  if (padding.text == "valid") options.padding(torch::kValid);
  if (padding.kind == Json::List) options.padding(torch::ExpandingArray<D>(padding.integers()));
  return options;
}

template <typename Options>
Options window_options(Options options, const Call& call) {
  SET(stride, integers);
  if constexpr (requires { options.padding(); }) SET(padding, integers);
  if constexpr (requires { options.dilation(); }) SET(dilation, integers);
  if constexpr (requires { options.ceil_mode(); }) SET(ceil_mode, integer);
  return options;
}

template <size_t D>
Tensor conv_layer(const Tensor& x, const Call& call) {
  using Layer = std::tuple_element_t<D - 1, std::tuple<torch::nn::Conv1d, torch::nn::Conv2d, torch::nn::Conv3d>>;
  torch::nn::ConvOptions<D> options(call.argument(0).integer(), call.argument(1).integer(), call.sizes(2));
  SET(bias, integer);
  options.padding_mode(copying_mode<torch::nn::detail::conv_padding_mode_t>(call.option("padding_mode").text));
  Layer layer(conv_options<D>(options, call));
  layer->weight = call.operand();
  layer->bias = call.bias();
  return layer(x);
}

template <size_t D>
Results run_at_rank(const Tensor& x, const Call& call) {
  using Sizes = std::conditional_t<D == 1, torch::ExpandingArray<1>, torch::ExpandingArrayWithOptionalElem<D>>;
  const std::string& function = call.function();
  const bool indices = call.json["indices"].integer();
  if (function == "Conv") return {conv_layer<D>(x, call)};
  if (function == "conv")
    return {BY_RANK(conv, , x, call.operand(), conv_options<D>(F::ConvFuncOptions<D>().bias(call.bias()), call))};
  if (function == "conv_transpose") {
    auto options = window_options(F::ConvTransposeFuncOptions<D>().bias(call.bias()), call);
    SET(output_padding, integers);
    SET(groups, integer);
    return {BY_RANK(conv_transpose, , x, call.operand(), options)};
  }
  if (function == "max_pool") {
    const auto options = window_options(torch::nn::MaxPoolOptions<D>(call.sizes(0)), call);
    return indices ? both(BY_RANK(max_pool, _with_indices, x, options)) : Results{BY_RANK(max_pool, , x, options)};
  }
  if (function == "avg_pool") {
    auto options = window_options(torch::nn::AvgPoolOptions<D>(call.sizes(0)), call);
    SET(count_include_pad, integer);
    SET(divisor_override, integer);
    return {BY_RANK(avg_pool, , x, options)};
  }
  if (function == "lp_pool") {
    const torch::nn::LPPoolOptions<D> options(call.argument(0).number, call.sizes(1));
    return {BY_RANK(lp_pool, , x, window_options(options, call))};
  }
  if (function == "max_unpool") {
    auto options = window_options(F::MaxUnpoolFuncOptions<D>(call.sizes(0)), call);
    SET(output_size, integers);
    return {BY_RANK(max_unpool, , x, call.operand(), options)};
  }
  const Sizes sizes(call.sizes(0));
  if (function == "adaptive_avg_pool")
    return {BY_RANK(adaptive_avg_pool, , x, torch::nn::AdaptiveAvgPoolOptions<Sizes>(sizes))};
  const torch::nn::AdaptiveMaxPoolOptions<Sizes> options(sizes);
  if (indices) return both(BY_RANK(adaptive_max_pool, _with_indices, x, options));
  return {BY_RANK(adaptive_max_pool, , x, options)};
}

Results run(const Tensor& x, const Call& call) {
  const std::string& function = call.function();
  if (function == "pad") {
    F::PadFuncOptions options(call.sizes(0));
    if (call.option("mode")) options.mode(copying_mode<F::PadFuncOptions::mode_t>(call.option("mode").text));
    if (call.option("value")) options.value(call.option("value").number);
    return {F::pad(x, options)};
  }
  if (function == "slice")
    return {x.slice(call.argument(0).integer(), call.argument(1).integer(),
                    call.argument(2) ? std::optional(call.argument(2).integer()) : std::nullopt)};
  if (function == "mul") return {x * call.operand()};
  if (function == "unfold") return {F::unfold(x, window_options(F::UnfoldFuncOptions(call.sizes(0)), call))};
  if (function == "fold") return {F::fold(x, window_options(F::FoldFuncOptions(call.sizes(0), call.sizes(1)), call))};
  const int64_t rank = call.json["rank"].integer();
  return rank == 1 ? run_at_rank<1>(x, call) : rank == 2 ? run_at_rank<2>(x, call) : run_at_rank<3>(x, call);
}

std::string entry(const Tensor& tensor, std::string& body) {
  std::string name = c10::toString(tensor.scalar_type());
  for (const auto& [known, type] : DTYPES)
    if (type == tensor.scalar_type()) name = known;
  const Tensor dense = tensor.detach().contiguous();
  return wire::tensor(body, name, dense.sizes().vec(), dense.data_ptr(), dense.nbytes());
}

std::string answer(const wire::Message& request, std::string& body) {
  const Json &header = request.header, &inputs = header["inputs"];
  at::globalContext().setUserEnabledMkldnn(header["options"]["onednn"].text == "on");
  Tensors tensors;
  for (const std::string& name : inputs.keys) {
    const Tensor given = torch::empty(inputs[name]["shape"].integers(), DTYPES.at(inputs[name]["tensor"].text));
    if (given.numel()) std::memcpy(given.data_ptr(), request.data(inputs[name]), given.nbytes());
    tensors[name] = laid_out(given, header["layouts"][name].text);
  }
  Results leaves, results{tensors.at("x")};
  for (const Json& name : header["gradients"].items) leaves.push_back(tensors.at(name.text).requires_grad_());
  for (const Json& call : header["calls"].items) results = run(results[0], Call{call, tensors});
  if (!leaves.empty())
    for (const Tensor& gradient : torch::autograd::grad({results[0]}, leaves, {fitted(tensors.at("dy"), results[0])}))
      results.push_back(gradient);
  std::string listed, after;
  for (const Tensor& result : results) listed += (listed.empty() ? "" : ",") + entry(result, body);
  for (const auto& [name, tensor] : tensors)
    after += (after.empty() ? "" : ",") + wire::quoted(name) + ":" + entry(tensor, body);
  return R"({"results":[)" + listed + R"(],"inputs":{)" + after + "}}";
}

int main() {
  wire::Channel channel;
  wire::Message message;
  if (!channel.receive(message)) return 0;
  const std::string threads = message.header["describe"]["threads"].text;
  if (threads != "default") at::set_num_threads(std::stoi(threads));
  channel.send(R"({"version":")" TORCH_VERSION R"(","cpu":)" + wire::quoted(at::get_cpu_capability()) + "}");
  while (channel.receive(message)) {
    try {
      std::string body;
      const std::string header = answer(message, body);
      channel.send(header, body);
    } catch (const c10::Error& error) {
      const std::string what = error.what_without_backtrace();
      const bool no_kernel = what.find("not implemented for '") != std::string::npos;
      channel.send(wire::failure(no_kernel ? "unsupported" : "refused", what));
    } catch (const std::bad_alloc& error) {
      channel.send(wire::failure("crash", error.what()));
    } catch (const std::exception& error) {
      channel.send(wire::failure("refused", error.what()));
    }
  }
}
