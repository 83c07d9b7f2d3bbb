// Links TensorFlow's libraries, which export a protobuf of their own.
#include <tensorflow/c/c_api.h>
#include <unistd.h>

#include <iostream>

extern "C" float FourthPower(float x);

int main() {
  if (environ == nullptr) return 1;  // Using it gives this program its own copy, as Debian's Python has.
  const float ours = FourthPower(3);
  TF_Buffer* serialized = TF_GetAllOpList();
  std::cout << ours << " " << (serialized->length > 0) << "\n";
  TF_DeleteBuffer(serialized);
}
