#pragma once

#include <cudnn.h>

struct LstmShape {
  int inputs;
  int hidden;
  int layers;
};

// Makes `rnn` describe a one-way LSTM in single precision.
cudnnStatus_t describe_lstm(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                            cudnnDropoutDescriptor_t dropout, LstmShape shape);
