// The floor for gRPC: it answers each message of a session, drops uploads, and downloads zeros.
// It prints its port, and stops when its standard input closes.
#include <chrono>
#include <cstdio>
#include <memory>

#include "grpcpp/grpcpp.h"
#include "tensord/v1/tensor_service.grpc.pb.h"

namespace {

namespace v1 = tensord::v1;

class Echo final : public v1::TensorService::Service {
  grpc::Status Session(
      grpc::ServerContext* /*call*/,
      grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>* stream) override {
    for (v1::SessionRequest request; stream->Read(&request);) stream->Write(v1::SessionResponse());
    return grpc::Status::OK;
  }

  grpc::Status Upload(grpc::ServerContext* /*call*/, grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* /*response*/) override {
    for (v1::UploadRequest request; reader->Read(&request);) {
    }
    return grpc::Status::OK;
  }

  // The request's handle is the number of MiB.
  grpc::Status Download(grpc::ServerContext* /*call*/, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::DownloadResponse>* writer) override {
    v1::DownloadResponse response;
    response.mutable_data()->resize(1 << 20);
    for (uint64_t i = 0; i < request->tensor(); ++i) writer->Write(response);
    return grpc::Status::OK;
  }
};

}  // namespace

int main() {
  Echo echo;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&echo);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  std::printf("%d\n", port);
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  server->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}
