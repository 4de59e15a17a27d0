// convform's wire protocol in C++17, for a little-endian machine. It needs only the standard library and POSIX.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

namespace wire {

// A JSON value. true and false are the numbers 1 and 0.
struct Json {
  enum Kind { Null, Number, Text, List, Object } kind = Null;
  double number = 0;
  std::string text;
  std::vector<Json> items;        // of a list or an object
  std::vector<std::string> keys;  // of an object

  explicit operator bool() const { return kind != Null; }
  int64_t integer() const { return static_cast<int64_t>(number); }

  // Null if there is no such key.
  const Json& operator[](const std::string& key) const {
    static const Json null;
    for (size_t i = 0; i < keys.size(); ++i)
      if (keys[i] == key) return items[i];
    return null;
  }

  // A number counts as a list of one.
  std::vector<int64_t> integers() const {
    if (kind == Number) return {integer()};
    std::vector<int64_t> values;
    for (const Json& item : items) values.push_back(item.integer());
    return values;
  }
};

// The rest of a string. convform escapes all that is not ASCII, and \u escapes are kept as they are.
inline std::string parse_text(const char*& at) {
  std::string text;
  for (; *at != '"'; ++at) {
    const bool escaped = *at == '\\' && std::strchr("\"\\/", at[1]);
    if (!*(at += escaped)) throw std::runtime_error("unterminated string");
    text += *at;
  }
  ++at;
  return text;
}

// For the JSON that convform writes; this is no validator.
inline Json parse(const char*& at) {
  const auto skip = [&] { at += std::strspn(at, " ,:"); };
  const auto accept = [&](const char* word) {
    return std::strncmp(at, word, std::strlen(word)) == 0 && (at += std::strlen(word));
  };
  Json value;
  skip();
  if (*at == '[' || *at == '{') {
    value.kind = *at++ == '[' ? Json::List : Json::Object;
    for (skip(); !accept("]") && !accept("}"); skip()) {
      if (value.kind == Json::Object) value.keys.push_back(parse(at).text);
      value.items.push_back(parse(at));
    }
  } else if (accept("\"")) {
    value.kind = Json::Text;
    value.text = parse_text(at);
  } else if (!accept("null")) {
    value.kind = Json::Number;
    if (accept("true")) {
      value.number = 1;
    } else if (!accept("false")) {
      char* end;
      value.number = std::strtod(at, &end);
      if (end == at) throw std::runtime_error("malformed JSON");
      at = end;
    }
  }
  return value;
}

inline std::string quoted(const std::string& text) {
  std::string json = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') json += '\\';
    json += c >= ' ' && c <= '~' ? c : ' ';
  }
  return json + '"';
}

struct Message {
  Json header;
  std::string body;

  const char* data(const Json& tensor) const { return body.data() + tensor["offset"].integer(); }
};

// Appends a tensor's bytes to a reply's body, and returns its entry for the header.
inline std::string tensor(std::string& body, const std::string& dtype, const std::vector<int64_t>& shape,
                          const void* data, size_t size) {
  std::string sizes;
  for (const int64_t length : shape) sizes += (sizes.empty() ? "" : ",") + std::to_string(length);
  const std::string offset = std::to_string(body.size());
  if (size) body.append(static_cast<const char*>(data), size);
  return R"({"tensor":)" + quoted(dtype) + R"(,"shape":[)" + sizes + R"(],"offset":)" + offset + "}";
}

inline std::string failure(const std::string& kind, const std::string& message) {
  return R"({"failure":)" + quoted(kind) + R"(,"message":)" + quoted(message) + "}";
}

// Takes standard output for the wire. Whatever is printed afterwards goes to standard error.
class Channel {
 public:
  Channel() : replies_(fdopen(dup(1), "wb")) { dup2(2, 1); }

  // False once convform has closed the channel.
  bool receive(Message& message) {
    Prefix prefix;
    if (std::fread(&prefix, sizeof prefix, 1, stdin) != 1) return false;
    std::string header(prefix.header_size, '\0');
    message.body.resize(prefix.body_size);
    for (std::string* part : {&header, &message.body})
      if (std::fread(part->data(), 1, part->size(), stdin) != part->size()) return false;
    const char* at = header.c_str();
    message.header = parse(at);
    return true;
  }

  void send(const std::string& header, const std::string& body = "") {
    const Prefix prefix{{'C', 'V', 'F', '1'}, static_cast<uint32_t>(header.size()), body.size()};
    std::fwrite(&prefix, sizeof prefix, 1, replies_);
    for (const std::string* part : {&header, &body}) std::fwrite(part->data(), 1, part->size(), replies_);
    std::fflush(replies_);
  }

 private:
  struct Prefix {
    char magic[4];
    uint32_t header_size;
    uint64_t body_size;
  };
  std::FILE* replies_;
};

}  // namespace wire
