// The command line of `jute-cache`.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "cache/files.h"
#include "jit/cuda/libraries.h"
#include "runtime/capture/exporting.h"
#include "runtime/process/thread_pool.h"
#include "tools/cache/commands.h"

namespace jute::tools {
namespace {

namespace fs = std::filesystem;

constexpr int kFailed = 1, kMisused = 2;

constexpr const char* kTargets = "native, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, or a GPU such as sm_80 or sm_90";

constexpr const char* kExamples = R"(Examples:
  JUTE_RECORD=model.json python app.py
  jute-cache prewarm model.json --target x86-64-v3 --target sm_90 --cache-dir kernels
  JUTE_CACHE_DIR=kernels JUTE_FORBID_COMPILE=1 python app.py

  jute-cache list --json
  jute-cache prune --max-size 2G
  jute-cache export kernels.archive --cache-dir kernels

  jute-cache inspect model.jute
  jute-cache add-target model.jute --target aarch64

Exit status: 0 for success, 1 for a failure or a bad entry, 2 for a wrong command line.)";

jit::Target target_named(const std::string& name) {
  if (const auto target = jit::target_named(name)) return *target;
  throw CLI::ValidationError("--target", fmt::format("there is no target \"{}\"; expected {}", name, kTargets));
}

/// CLI11's own reader of sizes takes no fractions.
std::uint64_t bytes_in(const std::string& size) {
  double number = 0;
  const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), number);
  std::string unit = end;
  for (char& letter : unit) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    const bool fits = unit == prefix || unit == prefix + "B" || unit == prefix + "IB";
    if (error == std::errc{} && number >= 0 && fits) return static_cast<std::uint64_t>(std::min(number, 0x1p63));
    number *= 1024;
  }
  throw CLI::ValidationError("--max-size", fmt::format("\"{}\" is no size; expected one like 500M or 1.5G", size));
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "jute-cache " JUTE_VERSION);
    add_folder_option(app_);
    app_.require_subcommand(0, 1);
    add_prewarm();
    add_queries();
    add_upkeep();
    add_functions();
    app_.footer(kExamples);
  }

  int run(int count, const char* const* arguments) {
    try {
      app_.parse(count, arguments);
      if (app_.get_subcommands().empty()) throw CLI::RequiredError("A command");
    } catch (const CLI::Success& answered) {
      return app_.exit(answered);
    } catch (const CLI::ParseError& error) {
      fmt::print(stderr, "jute-cache: {}\nTry `jute-cache --help`.\n", error.what());
      return kMisused;
    }
    if (std::fflush(stdout) != 0) throw cache::FileError("write", "the output", errno);
    return succeeded_ ? 0 : kFailed;
  }

 private:
  void add_folder_option(CLI::App& app) {
    app.add_option_function<std::string>(
           "--cache-dir", [this](const std::string& folder) { folder_ = folder; },
           "The cache. By default JUTE_CACHE_DIR, else ~/.cache/jute")
        ->type_name("FOLDER");
  }

  void add_target_option(CLI::App& app) {
    app.add_option("--target", target_names_, fmt::format("{}. By default native", kTargets))
        ->allow_extra_args(false)
        ->delimiter(',')
        ->type_name("TARGET");
  }

  CLI::App& command(const char* name, const char* description, std::function<void()> action) {
    CLI::App& added = *app_.add_subcommand(name, description)->callback(std::move(action));
    add_folder_option(added);
    return added;
  }

  void add_prewarm() {
    CLI::App& added = command("prewarm", "Compile the kernels of recorded manifests that the cache lacks", [this] {
      std::vector<jit::Target> targets;
      for (const std::string& name : target_names_) {
        if (const jit::Target target = target_named(name); std::ranges::count(targets, target) == 0) {
          targets.push_back(target);
        }
      }
      const std::vector<fs::path> manifests(manifests_.begin(), manifests_.end());
      succeeded_ = prewarm(store(), manifests, targets, jobs_ > 0 ? jobs_ : thread_count());
    });
    added.add_option("MANIFEST", manifests_, "Written by JUTE_RECORD or jt.record")->required()->type_name("");
    add_target_option(added);
    added.add_option("-j,--jobs", jobs_, "Kernels to compile at once. By default, one a core")
        ->check(CLI::Range(1, 1024));
    added.footer("Example:\n  jute-cache prewarm model.json --target x86-64-v3 --target sm_90 --cache-dir kernels");
  }

  void add_queries() {
    CLI::App& listing = command("list", "List the kernels, the last used first", [this] { list(store(), style()); });
    CLI::App& totals =
        command("stats", "Count the kernels and bytes of each target", [this] { stats(store(), style()); });
    CLI::App& showing = command("show", "Print a kernel's source", [this] { show(store(), operand_, style()); });
    showing.add_option("KEY", operand_, "As `list` prints it, or its first digits")->required()->type_name("");
    for (CLI::App* query : {&listing, &totals, &showing}) query->add_flag("--json", json_, "Print JSON");
  }

  void add_upkeep() {
    command("verify", "Check every checksum", [this] {
      succeeded_ = verify(store(), repair_);
    }).add_flag("--repair", repair_, "Remove the bad entries");
    command("prune", "Remove the kernels least recently used", [this] { prune(store(), bytes_in(operand_)); })
        .add_option("--max-size", operand_, "What may remain, as 500M or 2G")
        ->required()
        ->type_name("SIZE");
    command("clear", "Remove every kernel. Other files in the folder stay", [this] { prune(store(), 0); });
    command("export", "Write the cache as one archive", [this] { export_archive(store(), operand_); })
        .add_option("FILE", operand_, "The archive")
        ->required()
        ->type_name("");
    command("import", "Add an archive's kernels to the cache", [this] { import_archive(store(), operand_); })
        .add_option("FILE", operand_, "The archive. It holds machine code, so it must come from someone you trust")
        ->required()
        ->type_name("");
  }

  void add_functions() {
    CLI::App& inspecting = *app_.add_subcommand("inspect", "Show what a file from jt.export holds");
    inspecting.callback([this] { inspect(operand_, style()); })->add_flag("--json", json_, "Print JSON");
    CLI::App& adding = *app_.add_subcommand("add-target", "Compile such a file's kernels for more targets");
    adding.callback([this] {
      for (const std::string& name : target_names_) target_named(name);
      add_targets(operand_, target_names_);
      inspect(operand_, Style::text);
    });
    add_target_option(adding);
    for (CLI::App* each : {&inspecting, &adding}) {
      each->add_option("FILE", operand_, "The exported function")->required()->type_name("");
    }
  }

  /// A folder that the user names is for shipping, and so for other users too. The default one stays private.
  cache::BlobStore store() const {
    if (folder_ && folder_->empty()) throw CLI::ValidationError("--cache-dir", "the folder's name is empty");
    const fs::path folder = folder_ ? fs::path(*folder_) : cache::default_folder();
    if (folder.empty()) throw CLI::ValidationError("--cache-dir", "needed, since HOME and JUTE_CACHE_DIR are not set");
    const char* variable = std::getenv("JUTE_CACHE_DIR");
    const bool is_named = folder_ || (variable != nullptr && *variable != '\0');
    return cache::BlobStore(folder, cache::BlobStore::kDefaultMaxBytes,
                            is_named ? cache::Readers::everyone : cache::Readers::owner);
  }

  Style style() const { return json_ ? Style::json : Style::text; }

  CLI::App app_{"Fills jute's kernel cache ahead of time, and looks after it.", "jute-cache"};
  std::optional<std::string> folder_;
  std::vector<std::string> manifests_, target_names_{"native"};
  /// The one key, size or file of a command.
  std::string operand_;
  int jobs_ = 0;
  bool json_ = false, repair_ = false, succeeded_ = true;
};

}  // namespace
}  // namespace jute::tools

int main(int count, char** arguments) {
  try {
    // In a wheel, this program lies in site-packages/jute/, and NVIDIA's wheels beside that.
    std::error_code ignored;
    jute::jit::add_package_folder(std::filesystem::canonical("/proc/self/exe", ignored).parent_path().parent_path());
    return jute::tools::CommandLine().run(count, arguments);
  } catch (const std::exception& error) {
    fmt::print(stderr, "jute-cache: {}\n", error.what());
    return jute::tools::kFailed;
  }
}
