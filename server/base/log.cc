#include "server/base/log.h"

#include <string>

#include "absl/base/no_destructor.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace tensord::server {
namespace {

bool writes_json = false;

// gRPC reports failed handshakes and the like through Abseil.
class Forwarder final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& entry) override {
    const bool is_news = entry.log_severity() > absl::LogSeverity::kInfo;
    Log(is_news ? Severity::kWarning : Severity::kDebug, entry.text_message());
  }
};

std::string Quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

std::string AsJson(std::string_view message, std::string_view session) {
  return absl::StrCat(session.empty() ? "" : absl::StrCat("\"session\": ", Quoted(session), ", "),
                      "\"message\": ", Quoted(message));
}

std::string AsText(std::string_view message, std::string_view session) {
  return absl::StrCat(session.empty() ? "" : absl::StrCat("session ", session, ": "),
                      absl::StrReplaceAll(absl::CHexEscape(message), {{"\\'", "'"}}));
}

}  // namespace

void SetUpLog(bool json, bool verbose) {
  writes_json = json;
  spdlog::set_default_logger(spdlog::stderr_color_mt("tensord"));
  if (json) {
    spdlog::set_pattern(R"({"time": "%Y-%m-%dT%T.%eZ", "level": "%l", %v})",
                        spdlog::pattern_time_type::utc);
  } else {
    spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$ %v");
  }
  spdlog::set_level(verbose ? spdlog::level::debug : spdlog::level::info);

  static absl::NoDestructor<Forwarder> forwarder;
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(forwarder.get());
}

void Log(Severity severity, std::string_view message, std::string_view session) {
  const auto level =
      static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(severity));
  if (!spdlog::should_log(level)) return;
  const std::string line = (writes_json ? AsJson : AsText)(message, session);
  spdlog::default_logger_raw()->log(level, spdlog::string_view_t(line));
}

}  // namespace tensord::server
