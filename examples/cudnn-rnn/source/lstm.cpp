#include "lstm.h"

cudnnStatus_t describe_lstm(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                            cudnnDropoutDescriptor_t dropout, LstmShape shape) {
  if (shape.inputs < 1 || shape.hidden < 1 || shape.layers < 1) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  return cudnnSetRNNDescriptor_v6(handle, rnn, shape.hidden, shape.layers, dropout,
                                  CUDNN_LINEAR_INPUT, CUDNN_UNIDIRECTIONAL, CUDNN_LSTM,
                                  CUDNN_RNN_ALGO_STANDARD, CUDNN_DATA_FLOAT);
}
